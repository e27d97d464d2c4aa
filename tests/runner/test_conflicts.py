"""A run never destroys its input, deletes more than it says, or mixes two datasets unasked."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import vidkit
from tests.workbench.media import few_records
from vidkit.errors import OptionError, OverwriteError, VidkitWarning
from vidkit.testing import numbered_video

pytestmark = pytest.mark.usefixtures("inline")

CLIPS = {"name": "clips", "sampler": "tsn"}


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return numbered_video(tmp_path_factory.mktemp("media") / "short.mp4", 12)


@pytest.fixture(autouse=True)
def dataset(short, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("d/cats/a.mp4", "d/dogs/b.mp4"):
        Path(name).parent.mkdir(parents=True)
        shutil.copy(short, name)


def pack(sources, out, **options):
    return vidkit.pack(sources, out, **{"short_side": 48, "progress": False} | options)


def run(job, sources, out, **options):
    return vidkit.run_batch(job, sources, out, progress=False, **options)


def contents(folder):
    return {each: each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


def rows(packed):
    return [(row["key"], *row["labels"]) for row in vidkit.load_result(packed).rows]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("out", ["p", "link"])
@pytest.mark.parametrize("job", [{"name": "pack", "short_side": 32}, CLIPS], ids=["pack", "clips"])
def test_a_pack_is_never_the_output_of_a_run_that_reads_it(job, out, overwrite):
    pack("d", "p")
    Path("link").symlink_to("p")
    before = contents("p")
    with pytest.raises(OptionError, match="its own input"):
        run(job, "p", out, overwrite=overwrite)
    assert contents("p") == before


def test_a_folder_is_not_packed_into_itself_but_may_hold_its_pack():
    before = contents("d")
    with pytest.raises(OptionError, match="its own input"):
        pack("d", "d")
    assert contents("d") == before
    pack("d", "d/small.pack")
    shutil.copy("d/cats/a.mp4", "d/cats/new.mp4")
    pack("d", "d/small.pack")
    assert [key for key, _ in rows("d/small.pack")] == ["cats/a.mp4", "cats/new.mp4", "dogs/b.mp4"]


def test_outputs_that_are_a_run_s_sources_are_not_overwritten():
    run("features", few_records("records/few.pkl"), "out")
    before = contents("out")
    with pytest.raises(OptionError, match="its own input"):
        run("features", "out", "out", overwrite=True)
    assert contents("out") == before


def test_a_model_to_resume_and_a_list_count_as_input():
    run({"name": "motion", "save_model": True}, "d/cats/a.mp4", "out")
    before, by_address = contents("out"), {"columns": {"path": "address"}}
    with pytest.raises(OptionError, match="its own input"):
        run({"name": "motion", "resume": "out/a.mp4.motion"}, "d/dogs", "out", overwrite=True)
    with pytest.raises(OptionError, match="its own input"):
        run({"name": "motion", "save_model": True}, "out/sources.csv", "out", **by_address)
    with pytest.raises(OptionError, match="its own input"):
        run("motion", "out/manifest.csv", "out", overwrite=True, columns={"path": "source"})
    assert contents("out") == before


@pytest.mark.parametrize(
    ("remedy", "expected"),
    [
        ("overwrite", [("dogs/a.mp4", "dogs"), ("dogs/b.mp4", "dogs")]),
        ("append", [("cats/a.mp4", "cats"), ("dogs/b.mp4", "dogs"), ("dogs/a.mp4", "dogs")]),
    ],
)
def test_a_pack_with_rows_that_the_run_does_not_name_is_refused(remedy, expected):
    pack("d", "p")
    before = contents("p")
    Path("d/cats/a.mp4").rename("d/dogs/a.mp4")
    with pytest.raises(
        OverwriteError, match=rf"does not name, such as cats/a\.mp4.*moved.*{remedy}"
    ):
        pack("d", "p")
    assert contents("p") == before
    pack("d", "p", **{remedy: True})
    assert rows("p") == expected


def test_a_pack_follows_a_list_that_names_all_its_sources():
    Path("list.txt").write_text("d/cats/a.mp4 0\nd/cats/a.mp4 1\nd/gone.mp4 2\n")
    pack("list.txt", "p")
    Path("list.txt").write_text("d/dogs/b.mp4 4\nd/cats/a.mp4 3\n")
    pack("list.txt", "p")
    assert rows("p") == [("d/dogs/b.mp4", 4), ("d/cats/a.mp4", 3)]


def test_a_refusal_and_overwrite_both_say_all_that_goes():
    for source in ("d/cats/a.mp4", "d/dogs/b.mp4"):
        run("motion", source, "history")
    going = "deletes 2 outputs (a.mp4.motion, b.mp4.motion) and the report (events.csv, sources.csv"
    shutil.copy("d/cats/a.mp4", "d/b.mp4")
    Path("d/b.mp4").write_bytes(Path("d/b.mp4").read_bytes() + bytes(8))
    with pytest.raises(OverwriteError) as refusal:
        run("motion", "d/b.mp4", "history")
    assert going in str(refusal.value)
    assert [each.name for each in refusal.value.outputs] == ["b.mp4.motion"]
    with pytest.warns(VidkitWarning, match=re.escape(going)):
        run("motion", "d/b.mp4", "history", overwrite=True)
    assert [each.name for each in Path("history").glob("*.motion")] == ["b.mp4.motion"]


def test_append_and_overwrite_are_refused_together():
    with pytest.raises(OptionError, match="only one"):
        pack("d", "p", append=True, overwrite=True)


def test_a_run_says_which_outputs_it_replaced_as_their_sources_had_changed():
    run(CLIPS, "d", "out")
    numbered_video("d/dogs/b.mp4", 13)
    shutil.copy("d/cats/a.mp4", "d/cats/new.mp4")
    summary = run(CLIPS, "d", "out")
    assert [each.name for each in summary.changed] == ["dogs/b.mp4"]
    assert "dogs/b.mp4: it has changed" in summary.summary()


def test_sorted_copies_stay_copies():
    run({"name": "motion", "sort": "copy"}, "d", "out")
    shutil.copy("d/cats/a.mp4", "d/cats/new.mp4")
    run({"name": "motion", "sort": "link"}, "d", "out")
    linked = {each.name: each.is_symlink() for each in Path("out/by-verdict").rglob("*.mp4")}
    assert linked == {"a.mp4": False, "b.mp4": False, "new.mp4": True}


def test_decord_is_checked_once_it_is_installed():
    pytest.importorskip("decord")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "decord", None)
        assert "not installed" in run("audit", "d/cats", "out").report.summary()
        assert run("audit", "d/cats", "out").already_done
    assert run("audit", "d/cats", "out").report.rows[0]["decord"] == "exact"


@pytest.mark.parametrize("job", [CLIPS, {"name": "pack", "short_side": 48}], ids=["clips", "pack"])
def test_a_demo_that_an_earlier_release_saved_gives_way_to_real_results(job, short):
    Path("out/demo").mkdir(parents=True)
    demo = Path(shutil.copy(short, "out/demo/demo.mp4")).absolute()
    run(job, short, "out")
    header, record = map(json.loads, Path("out/manifest.jsonl").read_text().splitlines())
    record |= {"source": str(demo), "draft_settings": header}
    Path("out/manifest.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(record)}\n")
    summary = run(job | {"end_seconds": 5}, "d", "out")
    assert sorted(Path("out").absolute().rglob("*.mp4.*")) == summary.outputs
    assert len(summary.outputs) == 2
