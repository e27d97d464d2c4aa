import csv
import json
import os
from html.parser import HTMLParser
from pathlib import Path

import pytest

from vidkit import AuditReport, FileAudit
from vidkit.errors import OptionError, SourceError
from vidkit.jobs.audit.findings import Finding
from vidkit.jobs.audit.pictures import side_by_side_jpeg
from vidkit.testing import paint_number

EVIDENCE = side_by_side_jpeg(paint_number(1), paint_number(2), ("frame 1", "frame 2"))
MEASURES = {"frames": 9, "width": 128, "height": 96, "fps": 30.0}
MARKUP, FORMULA, LATIN1 = "<script>a</script>&.mp4", "=1+1.mp4", os.fsdecode(b"caf\xe9.mp4")


def misread(name):
    return FileAudit(name, Path("/data", name), (Finding("opencv", name, EVIDENCE),), MEASURES)


@pytest.fixture
def report():
    return AuditReport(
        [
            FileAudit(LATIN1, Path("/data", LATIN1), (), MEASURES),
            misread(MARKUP),
            FileAudit.failed(FORMULA, "/data/b.mp4", f"{FORMULA} is empty."),
        ]
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_the_table_shows_names_as_text_worst_first_with_evidence(report):
    bundle = report._repr_mimebundle_()
    page = Page(bundle["text/html"])
    assert "script" not in page.tags
    assert page.tags.count("img") == 1
    assert [text for text in page.texts if text in (FORMULA, MARKUP)] == [FORMULA, MARKUP]
    assert bundle["text/plain"].startswith("3 files: 1 ok, 1 with warnings, 1 with errors.")
    assert bundle["image/png"]


def test_a_large_report_stays_small_and_says_what_it_leaves_out():
    report = AuditReport(misread(f"{number}.mp4") for number in range(5000))
    assert len(report.to_html()) < 1e6
    assert "200 of 5000" in report.to_html()
    assert report.summary().endswith("and 4980 more")


def test_csv_holds_no_formula(report, tmp_path):
    with report.save(tmp_path / "new/audit.CSV").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["ok", "warning", "error"]
    assert (rows[2]["name"], rows[2]["format_version"]) == (f"'{FORMULA}", "1")


def test_json_keeps_names_as_they_are(report, tmp_path):
    stored = json.loads(report.save(tmp_path / "audit.json").read_text())
    assert stored["format_version"] == 1
    assert [file["name"] for file in stored["files"]] == [LATIN1, MARKUP, FORMULA]
    assert stored["counts"]["opencv"] == 1


def test_selecting_files(report):
    assert [file.name for file in report.problems()] == [MARKUP, FORMULA]
    assert [file.name for file in report.problems("unreadable")] == [FORMULA]
    assert report["/data/b.mp4"] is report[FORMULA] is report[-1]


def test_mistakes_are_explained(report, tmp_path):
    with pytest.raises(OptionError, match=r"\.csv or \.json"):
        report.save(tmp_path / "audit.xlsx")
    with pytest.raises(OptionError, match="Did you mean 'damaged'"):
        report.problems("damage")
    with pytest.raises(OptionError, match="0 files are named"):
        report["other.mp4"]


def test_a_row_is_saved_and_loaded_with_its_evidence(tmp_path):
    loaded = FileAudit.load(misread("a.mp4").save(tmp_path / "a.audit"))
    assert loaded.row() == misread("a.mp4").row()
    assert loaded.findings[0].jpeg() == EVIDENCE


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format_version": 2}', "Upgrade"), ("[", "not a saved audit")]
)
def test_a_newer_or_broken_row_is_refused(tmp_path, text, cause):
    (tmp_path / "row.json").write_text(text)
    with pytest.raises(SourceError, match=cause):
        FileAudit.load(tmp_path)
