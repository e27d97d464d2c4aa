"""Events outlive their footage, and decisions follow them."""

import json
import os
import shutil
import warnings

import pytest
from filelock import FileLock

import vidkit
from tests.motion import nights
from tests.motion.footage import record, table
from tests.motion.test_review import column, files_in
from vidkit.errors import OptionError, SourceError
from vidkit.jobs.motion.job import MotionJob
from vidkit.lists.decisions import Decisions
from vidkit.lists.write import list_row

SETTINGS = {"review_clips": True, "sort": "copy"}


def run(sources, out, overwrite=False, **settings):
    job = {"name": "motion", **SETTINGS, **settings}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This run deletes")
        return vidkit.run_batch(job, sources, out, workers=1, overwrite=overwrite, progress=False)


def decide(out, row, decision, label=""):
    """As the page's server does."""
    entries = (e for name in ("events", "doubts", "sources") for e in listed(out / f"{name}.csv"))
    parts = [each for each in entries if each.columns["vidkit_row"] == row]
    with Decisions(out).editing() as decided:
        decided[row] = list_row(parts, out) | {"decision": decision, "label": label}
    assert MotionJob.apply_decisions(out)


def listed(path):
    return vidkit.read_list(path, missing="keep") if table(path) else []


def verdicts(out):
    return dict(column(out / "sources.csv", "source", "verdict"))


def detections(out):
    stored = json.loads((out / "megadetector.json").read_text())
    names = stored["detection_categories"]
    return {
        image["file"]: [(names[e["category"]], e["conf"]) for e in image["detections"] or ()]
        for image in stored["images"]
    }


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """a has events 1 and 2, b has event 3 and doubt 1, and c is empty."""
    top = tmp_path_factory.mktemp("history")
    record(top / "card/a.mp4", [(0.5, 1.5), (4, 5.5)], seconds=6)
    record(top / "card/b.mp4", [(0.5, 2), (4, 4.2)], seconds=6)
    record(top / "card/c.mp4")
    run(top / "card", top / "out")
    return top


@pytest.fixture
def out(scanned, tmp_path):
    """The card and its review, both moved."""
    shutil.copytree(scanned, tmp_path, dirs_exist_ok=True)
    assert not run(tmp_path / "card", tmp_path / "out").done
    return tmp_path / "out"


@pytest.fixture
def card(out):
    return out.with_name("card")


def test_a_doubt_has_a_clip_with_a_lead_in(out):
    [doubt] = table(out / "doubts.csv")
    video = vidkit.open(out / doubt["clip"])
    red = [frame.pixels[..., 0].max() > 200 for frame in video.stream()]
    assert video.info.seconds[red.index(True)] == pytest.approx(2, abs=0.11)


def test_events_stay_under_their_numbers_until_they_are_forgotten(card, out):
    wanted = ("event", "source", "start_seconds", "camera", "clip", "picture")
    before = column(out / "events.csv", *wanted)
    (card / "a.mp4").unlink()
    told = run(record(card / "new.mp4", [(1, 3)]), out).report.summary()
    assert "3 sources of earlier runs, with 3 events" in told
    run(card, out, overwrite=True)
    after = column(out / "events.csv", *wanted)
    assert {*before} < {*after}
    assert [row[:2] for row in {*after} - {*before}] == [("4", "new.mp4")]
    assert all((out / name).is_file() for row in after for name in row[-2:])
    assert listed(out / "events.csv")[0].path == out / "by-verdict/motion/a.mp4"

    decide(out, "event 1", "keep")
    (card / "new.mp4").unlink()
    with pytest.raises(SourceError, match="None of the sources exists"):
        run([card / "new.mp4"], out, forget=True)
    run(card, out, forget=True)
    assert column(out / "events.csv", "event") == [("3",)]
    assert [name for name in files_in(out) if "a.mp4" in name] == ["by-verdict/motion/a.mp4"]
    assert not Decisions(out).read()
    run(record(card / "d.mp4", [(1, 3)]), out)
    assert column(out / "events.csv", "event") == [("3",), ("5",)]


@pytest.mark.parametrize(("overwrite", "sort"), [(False, "copy"), (True, None)])
def test_a_wiped_card_costs_nothing_and_inherits_nothing(card, out, overwrite, sort):
    if not sort:
        shutil.rmtree(out / "by-verdict")
    decide(out, "event 1", "keep")
    decide(out, "event 2", "reject")
    first, footage = table(out / "events.csv")[0], (card / "a.mp4").read_bytes()
    media = [(out / first[name]).read_bytes() for name in ("clip", "picture")]
    record(card / "a.mp4", [(0.5, 1.4), (4, 5.4)], seconds=6)
    assert "has replaced a.mp4" in run(card, out, overwrite, sort=sort).report.summary()

    rows = {row["event"]: row for row in table(out / "events.csv")}
    assert {n: (row["source"], row["decision"]) for n, row in rows.items() if n != "3"} == {
        "1": ("replaced/1/a.mp4", "keep"),
        "2": ("replaced/1/a.mp4", "reject"),
        "4": ("a.mp4", ""),
        "5": ("a.mp4", ""),
    }
    assert [(out / rows["1"][name]).read_bytes() for name in ("clip", "picture")] == media
    assert (out / rows["4"]["clip"]).read_bytes() != media[0]
    [kept] = listed(out / "decisions.csv")
    assert kept.path == out / rows["1"]["path"]
    assert kept.path.read_bytes() == footage if sort else not kept.path.exists()


def test_lists_lead_to_the_footage_that_was_scanned_before_any_other_run(card, out):
    decide(out, "event 1", "keep")
    decide(out, "event 3", "keep")
    footage = [(card / name).read_bytes() for name in ("a.mp4", "b.mp4")]
    record(card / "a.mp4", seconds=7)
    (card / "b.mp4").unlink()
    assert [each.path.read_bytes() for each in vidkit.read_list(out / "decisions.csv")] == footage
    assert listed(out / "events.csv")[0].path == out / "by-verdict/motion/a.mp4"


def test_what_was_kept_and_is_not_found_again_keeps_its_label(card, out):
    decide(out, "doubt 1", "keep", "mouse")
    run(card, out, overwrite=True, watch=[[0, 0, 20, 10]])
    assert (verdicts(out)["b.mp4"], detections(out)["b.mp4"]) == ("motion", [("mouse", 1)])
    decide(out, "source 2", "reject")
    assert verdicts(out)["b.mp4"] == "empty"
    with pytest.raises(SourceError, match="keeps no row"):
        vidkit.read_list(out / "decisions.csv")


def test_history_outlives_another_job_and_never_leads_to_another_card(card, out):
    shutil.rmtree(out / "by-verdict")
    record(card / "a.mp4", seconds=7)
    decide(out, "event 1", "keep")
    assert not listed(out / "decisions.csv")[0].path.exists()
    with pytest.raises(OptionError, match="cannot be made again"):
        vidkit.run_batch("shots", card, out, overwrite=True)
    (out / "decisions.csv").write_text((out / "decisions.csv").read_text().replace("keep", "yes"))
    with pytest.raises(SourceError, match="Write keep or reject"):
        run(card, out, overwrite=True)
    assert len(table(out / "events.csv")) == 3


def test_a_reject_empties_nothing_that_was_not_shown(card, out, tmp_path):
    decide(out, "doubt 1", "reject")
    run(card, out, overwrite=True, min_event_seconds=0.1)
    assert column(out / "events.csv", "event", "decision")[-1] == ("4", "")
    run([vidkit.Entry(card / "a.mp4", start_seconds=2, end_seconds=3)], tmp_path / "part")
    decide(tmp_path / "part", "source 1", "reject")
    assert verdicts(tmp_path / "part") == {"a.mp4": "doubtful"}


def test_a_renamed_or_touched_source_is_the_same_footage(card, out):
    decide(out, "event 3", "keep")
    os.utime(card / "a.mp4")
    (card / "b.mp4").rename(card / "z.mp4")
    for _ in range(2):
        run(card, out)
        events = column(out / "events.csv", "event", "source")
        assert events == [("1", "a.mp4"), ("2", "a.mp4"), ("3", "z.mp4")]
    assert [each.path for each in listed(out / "decisions.csv")] == [card / "z.mp4"]


def test_a_reject_covers_only_what_was_there_of_a_file_that_grows(tmp_path):
    frames, out = nights.film(15), tmp_path / "out"
    path = nights.record(tmp_path / "night", frames[:90])
    run(path, out, sort=None, learn_seconds=2)
    decide(out, "source 1", "reject")
    assert verdicts(out) == {path.name: "empty"}
    nights.record(tmp_path / "night", frames)
    run(path, out, sort=None, learn_seconds=2)
    assert column(out / "events.csv", "event", "decision") == [("1", "reject"), ("2", "")]
    assert verdicts(out) == {path.name: "motion"}


def test_an_event_that_spans_files_stays_whole_when_the_first_is_deleted(tmp_path):
    night, out = tmp_path / "night", tmp_path / "out"
    paths = [record(night / f"gate_{n}.mp4", [(2.5, 5.5)], first=4 * n) for n in (0, 1)]
    settings = {"join": True, "sort": None, "start_time": "2026-12-25T23:59:56"}
    run(night, out, **settings)
    before = table(out / "events.csv"), table(out / "sources.csv")
    paths[0].unlink()
    assert not run(night, out, **settings).done
    assert MotionJob.apply_decisions(out)
    assert (table(out / "events.csv"), table(out / "sources.csv")) == before
    assert (out / before[0][0]["clip"]).is_file()


def test_decisions_override_verdicts_without_the_footage(card, out):
    shutil.rmtree(card)
    decide(out, "event 1", "reject")
    assert verdicts(out)["a.mp4"] == "motion"
    decide(out, "event 2", "reject")
    decide(out, "event 3", "reject")
    decide(out, "source 3", "keep", "owl")
    assert verdicts(out) == {"a.mp4": "empty", "b.mp4": "doubtful", "c.mp4": "motion"}
    assert files_in(out / "by-verdict") == ["doubtful/b.mp4", "empty/a.mp4", "motion/c.mp4"]
    assert column(out / "sources.csv", "label") == [("",), ("",), ("owl",)]
    found = detections(out)
    assert (found["a.mp4"], found["c.mp4"]) == ([], [("owl", 1)])

    decide(out, "source 2", "reject")
    assert verdicts(out)["b.mp4"] == "empty"
    decide(out, "doubt 1", "keep", "fox")
    assert (verdicts(out)["b.mp4"], detections(out)["b.mp4"]) == ("motion", [("fox", 1)])
    kept = [(e.path.parent.name, e.labels) for e in vidkit.read_list(out / "decisions.csv")]
    assert kept == [("motion", ("owl",)), ("motion", ("fox",))]


def test_decisions_follow_their_events_through_other_settings(card, out):
    decide(out, "event 1", "reject")
    decide(out, "event 2", "keep", "fox")
    decide(out, "event 3", "reject")
    decide(out, "doubt 1", "keep", "owl")
    run(card, out, overwrite=True, min_event_seconds=0.1)
    decided = [("1", "reject", ""), ("2", "keep", "fox"), ("3", "reject", ""), ("4", "keep", "owl")]
    assert column(out / "events.csv", "event", "decision", "label") == decided
    # The two of a become one, and b's first gets longer.
    run(card, out, overwrite=True, min_event_seconds=1, merge_gap_seconds=2.6, padding_seconds=0.5)
    assert column(out / "events.csv", "source", "decision", "label") == [
        ("a.mp4", "keep", "fox"),
        ("b.mp4", "keep", "owl"),
    ]
    run(card, out, overwrite=True, min_object_percent=90)
    assert verdicts(out) == {"a.mp4": "motion", "b.mp4": "motion", "c.mp4": "empty"}


def test_a_longer_event_is_no_longer_rejected(card, out):
    decide(out, "event 3", "reject")
    run(card / "b.mp4", out, overwrite=True, padding_seconds=0.5)
    assert column(out / "events.csv", "event", "decision") == [("3", "")]


def test_decisions_wait_for_a_run(out):
    (out / "sources.csv").unlink()
    with FileLock(out / ".vidkit-batch/lock"):
        assert not MotionJob.apply_decisions(out)
    assert not (out / "sources.csv").exists()


def test_the_tables_give_the_numbers_back_if_the_ledger_is_lost(card, out):
    run(record(card / "new.mp4", [(1, 3)]), out)
    names = ("events.csv", "doubts.csv", "sources.csv")
    before = [{*column(out / name, "vidkit_row", "source")} for name in names]
    (out / ".vidkit-batch/history.json").unlink()
    run(card, out)
    assert [{*column(out / name, "vidkit_row", "source")} for name in names] == before


def test_a_pack_s_row_is_not_taken_for_deleted_footage(card, tmp_path):
    vidkit.pack(card / "b.mp4", tmp_path / "pack", progress=False)
    run(tmp_path / "pack", out := tmp_path / "packed")
    before = table(out / "events.csv")
    assert MotionJob.apply_decisions(out)
    assert table(out / "events.csv") == before
    assert [each.place.pack for each in listed(out / "events.csv")] == [str(tmp_path / "pack")]
