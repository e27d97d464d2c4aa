"""Lists that vidkit writes are read back as the entries that they were made of."""

import csv
import shutil
import tarfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidkit
from tests.sources.finding import entries_of
from vidkit import Entry
from vidkit.errors import SourceError, VidkitWarning
from vidkit.lists.write import list_row, write_list, write_rows
from vidkit.sources.places.base import LocalFile
from vidkit.sources.places.burst import Burst

TEXT = st.text("ab é=-+@,;\"'#\n", min_size=1, max_size=8).map(lambda text: f"{text.strip()}x")
NAMES = st.text("ab é=-@,", max_size=6).map(lambda text: " ".join(f"{text}x".split()))
LABELS = st.one_of(
    st.lists(st.integers(0, 400), max_size=3),
    st.lists(NAMES, max_size=3),
    st.lists(st.sampled_from(["007", "1.10", "1,2", "run"]), max_size=2),
    st.lists(st.integers(-9, 9).map(lambda n: n + 0.25), max_size=2),
)
STRETCHES = st.sampled_from(
    [{}, {"frame_range": (0, 5)}, {"start_seconds": 1.125}, {"end_seconds": 2.0}]
)


@given(st.lists(st.tuples(NAMES, STRETCHES, TEXT), min_size=1, max_size=4), LABELS)
def test_entries_come_back_as_they_were(tmp_path_factory, numbered, rows, labels):
    entries = [
        Entry(numbered, key=f"{key}/{n}", labels=labels, columns={"caption": text}, **stretch)
        for n, (key, stretch, text) in enumerate(rows)
    ]
    write_list(path := tmp_path_factory.mktemp("list") / "rows.csv", entries)
    header, _, body = path.read_bytes().partition(b"\n")
    path.write_bytes(header.upper().replace(b"CAPTION", b"caption") + b"\n" + body)
    found = vidkit.read_list(path)
    path.write_bytes(header + b"\n" + body)
    assert [replace(each, label_names=()) for each in found] == entries
    assert [each.columns["caption"] for each in found] == [text for *_, text in rows]
    with path.open(newline="", encoding="utf-8") as file:
        texts = [row[name] for row in csv.DictReader(file) for name in ("key", "caption")]
    assert not any(text.startswith(tuple("=+-@")) for text in texts)


def test_members_and_packed_rows_are_found_again(tmp_path, numbered, inline):
    shutil.copy(numbered, tmp_path / "a.mp4")
    with tarfile.open(tmp_path / "all.tar", "w") as tar:
        tar.add(numbered, "run/b.mp4")
    stretches = [Entry(tmp_path / "a.mp4", frame_range=(n, n + 6)) for n in (0, 30)]
    pack = vidkit.pack(stretches, tmp_path / "set.pack", progress=False)
    packed = replace(entries_of(pack)[1], frame_range=(32, 35))
    entries = [*entries_of(tmp_path / "all.tar"), packed]
    for _ in range(2):  # A list made of a list has no column twice.
        write_list(tmp_path / "rows.csv", entries)
        found = vidkit.read_list(tmp_path / "rows.csv")
        assert [(e.address, e.key, e.stretch) for e in found] == [
            (e.address, e.key, e.stretch) for e in entries
        ]
        entries = found
    assert [vidkit.testing.read_number(vidkit.open(e)[33].pixels) for e in found] == [33, 33]


def test_secrets_are_left_out_with_a_warning(tmp_path):
    url = "http://user:hidden@127.0.0.1/a.mp4?sig=hidden"
    with pytest.warns(VidkitWarning, match="cannot lead back"):
        write_list(tmp_path / "rows.csv", [Entry(url, columns={"url": url})])
    assert "hidden" not in (tmp_path / "rows.csv").read_text()


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("path,vidkit_list\na.mp4,2\n")
    with pytest.raises(SourceError, match="format version 2"):
        vidkit.read_list(tmp_path / "rows.csv")


def test_a_quoted_cell_keeps_its_blank_lines_and_headings(tmp_path):
    text = "first  \n\n# A heading\n  - indented\nTotal 3\nlast"
    (tmp_path / "rows.csv").write_text(f'path,caption\n\n# a comment\na.mp4,"{text}"\n')
    assert vidkit.read_list(tmp_path / "rows.csv", missing="keep")[0].columns["caption"] == text


def test_a_row_may_span_files_or_be_a_burst(tmp_path, numbered):
    for name in ("IMG_1.JPG", "IMG_2.JPG", "IMG_3.JPG"):
        Image.new("RGB", (64, 48)).save(tmp_path / name)
    burst = Entry(place=Burst(LocalFile(str(tmp_path)), ("IMG_1.JPG", "IMG_3.JPG")))
    later = Entry(shutil.copy(numbered, tmp_path / "b.mp4"), start_seconds=0, end_seconds=1)
    parts = [Entry(numbered, start_seconds=9, end_seconds=10, labels="fox"), later]
    write_rows(tmp_path / "rows.csv", [list_row(each, tmp_path) for each in (parts, [burst])])
    first, second, photos = vidkit.read_list(tmp_path / "rows.csv")
    assert [(e.address, e.stretch, e.labels) for e in (first, second)] == [
        (e.address, e.stretch, ("fox",)) for e in parts
    ]
    assert len(vidkit.open(photos)) == 2
    write_list(tmp_path / "again.csv", [first, second])
    assert len(vidkit.read_list(tmp_path / "again.csv")) == 2
