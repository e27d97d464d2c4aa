"""What saving from a notebook keeps, replaces and refuses. The cells are the shipped ones."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vidkit
from tests.jobs import forgetting_components
from tests.workbench.cells import Notebook
from tests.workbench.media import as_demo
from vidkit.errors import OptionError, OverwriteError, VidkitError
from vidkit.testing import numbered_video
from vidkit.training import ClipDataset

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return numbered_video(tmp_path_factory.mktemp("media") / "short.mp4", 24)


def copies(video, *names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(video, name)


def audited(folder="out"):
    with Path(folder, "audit.csv").open() as file:
        return [row["name"] for row in csv.DictReader(file)]


def saved(folder):
    return sorted(each.name for each in Path(folder).glob("*.npz"))


def frame_count(path):
    return np.load(path)["indices"].shape[1]


def test_another_cameras_file_of_the_same_name_is_refused_until_overwrite(short, numbered):
    copies(short, "cam1/00001.mp4")
    copies(numbered, "cam2/00001.mp4")
    notebook = Notebook("clips", source="cam1/00001.mp4", sampler="tsn").run_and_save()
    first = Path("out/00001.mp4.npz").read_bytes()
    with pytest.raises(OptionError, match=r"made from .*cam1.*such as .*out-2"):
        notebook.run_and_save(source="cam2/00001.mp4")
    assert Path("out/00001.mp4.npz").read_bytes() == first
    Notebook("clips", source="cam2/00001.mp4", sampler="tsn", overwrite=True).run_and_save()
    assert np.load("out/00001.mp4.npz")["indices"].max() > 24


def test_tuning_and_saving_again_replaces_that_result(short):
    notebook = Notebook("clips", person=True, source=str(short), sampler="tsn").run_and_save()
    notebook.run_and_save(**{"sampler.segments": 3})
    assert frame_count("out/short.mp4.npz") == 3
    assert notebook.press(**{"sampler.segments": 5}) == ""
    assert frame_count("out/short.mp4.npz") == 5
    Notebook("clips", source=str(short), sampler="tsn").run_and_save()
    assert frame_count("out/short.mp4.npz") == 8


def test_a_batch_keeps_a_saved_result_that_has_its_settings(short):
    copies(short, "in/a.mp4", "in/b.mp4")
    Notebook("clips", source="in/a.mp4", sampler="tsn", overwrite=True).run_and_save()
    summary = vidkit.run_batch({"name": "clips", "sampler": "tsn"}, "in", "out")
    assert [[each.name for each in part] for part in (summary.already_done, summary.done)] == [
        ["a.mp4"],
        ["b.mp4"],
    ]


def test_a_second_video_with_other_settings_is_refused_before_it_is_read(short):
    Notebook("motion", source=str(short)).run_and_save()
    Path("b.mp4").write_text("Reading this would raise another error.")
    notebook = Notebook("motion", source="b.mp4", padding_seconds=2)
    with pytest.raises(OverwriteError, match=r"padding_seconds was 0.*short\.mp4\.motion"):
        notebook.cell("panel.run()")
    assert "padding_seconds was 0" in notebook.press()


def test_a_panel_asks_each_time_and_deletes_only_what_it_named(short):
    copies(short, "in/a.mp4", "in/b.mp4", "c.mp4")
    for out in ("out", "other"):
        vidkit.run_batch({"name": "clips", "sampler": "tsn", "seed": 1}, "in", out)
    notebook = Notebook("clips", person=True, source="c.mp4", sampler="tsn", overwrite=True)
    going = "deletes 2 outputs (a.mp4.npz, b.mp4.npz)"
    assert going in notebook.press()
    assert (notebook.press("replace"), saved("out")) == ("", ["c.mp4.npz"])

    assert going in notebook.press(output_dir="other")
    with pytest.raises(OverwriteError):
        notebook.run_and_save()
    vidkit.run_batch({"name": "clips", "sampler": "tsn", "seed": 1}, short, "other")
    assert "deletes 3 outputs" in notebook.press("replace")
    notebook.press("replace", seed=2)  # An edit withdraws the question.
    assert saved("other") == ["a.mp4.npz", "b.mp4.npz", "short.mp4.npz"]


@pytest.mark.parametrize(
    ("job", "source", "change"),
    [
        ("clips", "in/a.mp4", {"seed": 3}),
        ("clips", "in", {"seed": 3}),
        ("clips", "", {"seed": 3}),
        ("motion", "in", {"padding_seconds": 1}),
        ("pack", "in", {"short_side": "32"}),
    ],
)
def test_run_all_after_a_restart_replaces_nothing(numbered, job, source, change, capsys):
    copies(numbered, "in/a.mp4")
    as_demo(numbered, "out")
    notebook = Notebook(job, person=True)
    assert notebook.press(source=source, end_seconds="4.5") == ""
    notebook.edit(**change)
    before = {each: each.read_bytes() for each in Path("out").rglob("*") if each.is_file()}

    again = Notebook(job, person=True).run_the_rest()
    assert again.panel.job == notebook.panel.job
    assert "press Save" in capsys.readouterr().out + again.variables["result"].summary()
    assert {each: each.read_bytes() for each in before} == before
    assert not (again.press() and again.press("replace"))
    assert {each: each.read_bytes() for each in before} != before


def test_run_all_leaves_a_saved_file_alone_also_with_overwrite(short):
    copies(short, "in/a.mp4")
    given = {"person": True, "sampler": "tsn", "overwrite": True}
    for source in ("in/a.mp4", "in"):
        assert Notebook("clips", **given).press(source=source) == ""
        written = Path("out/a.mp4.npz").stat().st_mtime_ns
        Notebook("clips", **given).run_the_rest()
        assert Path("out/a.mp4.npz").stat().st_mtime_ns == written


def test_a_users_folder_named_demo_is_not_taken_for_the_demo(short):
    Path("out").mkdir()
    copies(short, "out/demo/mine.mp4")
    Notebook("clips", source="out/demo/mine.mp4", sampler="tsn").run_and_save()
    assert (saved("out"), len([*Path("out/demo").iterdir()])) == (["mine.mp4.npz"], 1)


def test_a_pack_saved_after_the_demo_has_only_its_own_rows(short):
    copies(short, "in/a.mp4", "in/b.mp4")
    as_demo(short, "out")
    notebook = Notebook("pack", person=True, short_side=32, end_seconds=0.5).run_the_rest()
    assert notebook.press(source="in") == ""
    assert [item["key"] for item in ClipDataset("out", sampler="tsn")] == ["a.mp4", "b.mp4"]


@pytest.mark.parametrize("again", ["notebook", "result", "batch", "without manifest"])
def test_saving_again_removes_only_what_vidkit_wrote(square, again):
    notebook = Notebook("motion", source=str(square), event_clips=True).run_and_save()
    events = Path("out/square.mp4.motion/events")
    (events / "notes.txt").write_text("mine")
    shutil.copy(events / "0001.mp4", events / "fox.mp4")
    if again == "without manifest":
        Path("out/manifest.jsonl").unlink()
        Path("out/manifest.csv").unlink()
    if again == "result":
        vidkit.detect_motion(square).save(events.parent)
    elif again == "batch":
        vidkit.run_batch("motion", square, "out", overwrite=True)
    else:
        notebook.run_and_save(event_clips=False)
    assert sorted(each.name for each in events.iterdir()) == [
        "0001-plain.jpg",
        "0001.jpg",
        "fox.mp4",
        "notes.txt",
    ]


def test_a_users_file_under_an_outputs_name_is_not_replaced(square):
    notebook = Notebook("motion", source=str(square)).run_and_save()
    (mine := Path("out/square.mp4.motion/events/0001.mp4")).write_text("mine")
    with pytest.raises(OptionError, match="did not write it"):
        notebook.run_and_save(event_clips=True)
    assert (mine.read_text(), mine.with_suffix(".jpg").exists()) == ("mine", True)


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_demo_never_replaces_real_results(short, by_hand):
    if by_hand:
        vidkit.audit(short, peers=False).save("out/audit.csv")
    else:
        Notebook("audit", source=str(short), peers=False).run_and_save()
    as_demo(short, "out", "videos/sound.mp4")
    Notebook("audit", peers=False).run_and_save()
    assert (audited(), audited("out/demo/results")) == (["short.mp4"], ["sound.mp4"])


def test_real_results_follow_the_demos_with_any_settings(short):
    as_demo(short, "out", "videos/sound.mp4")
    Notebook("audit", peers=False).run_and_save().run_and_save(source=str(short), probes=2)
    assert audited() == ["short.mp4"]


@pytest.mark.parametrize("saved_by", ["notebook", "command"])
def test_the_demos_result_does_not_stay_among_real_ones(short, saved_by):
    as_demo(short, "out")
    notebook = Notebook("clips", sampler="tsn").run_and_save()
    assert saved("out/demo/results") == ["demo.mp4.npz"]
    if saved_by == "notebook":
        notebook.run_and_save(source=str(short))
    else:
        vidkit.run_batch({"name": "clips", "sampler": "tsn"}, short, "out")
    assert [each.name for each in Path("out").glob("*.npz")] == ["short.mp4.npz"]
    assert "demo.mp4" not in Path("out/manifest.csv").read_text()


def test_saved_features_are_loaded_without_the_demos():
    np.save("mine.npy", np.ones((3, 4), np.float32))
    Notebook("features").run_and_save().run_and_save(source="mine.npy")
    assert len(vidkit.load_features("out")) == 1


def test_overwrite_works_after_a_batch_and_the_refusal_offers_a_folder(short):
    copies(short, "in/a.mp4", "in/b.mp4")
    notebook = Notebook("clips", source="in", sampler="tsn").run_and_save()
    with pytest.raises(OptionError, match=r"segments was 8 and is now 3.*such as .*out-2"):
        notebook.run_and_save(source="in/a.mp4", **{"sampler.segments": 3})
    three = {"sampler": "tsn", "sampler_options": {"segments": 3}}
    Notebook("clips", source="in/a.mp4", overwrite=True, **three).run_and_save()
    assert [frame_count(each) for each in Path("out").glob("*.npz")] == [3]


def test_a_report_lists_only_what_was_asked_for(short):
    copies(short, "A/a.mp4", "B/b.mp4")
    Notebook("audit", source="A", peers=False).run_and_save().run_and_save(source="B")
    assert audited() == ["b.mp4"]


CELL = """
FRAMES = {frames}

@vidkit.register
class Mine(vidkit.Sampler):
    name = "mine"

    def indices(self, info, rng):
        return [[each + {shift} for each in FRAMES]]
"""


@pytest.mark.parametrize("edited", [{"frames": [1, 3], "shift": 0}, {"frames": [1, 2], "shift": 1}])
def test_an_edited_sampler_is_not_already_done(short, own_registry, edited):
    def run_cell_and_folder(**values):
        exec(CELL.format(**values), {"vidkit": vidkit, "__name__": "__main__"})
        return Notebook("clips", source="in", sampler="mine").run_and_save().variables["result"]

    copies(short, "in/a.mp4")
    assert run_cell_and_folder(frames=[1, 2], shift=0).done
    assert run_cell_and_folder(frames=[1, 2], shift=0).already_done
    with pytest.raises(OptionError, match="the code of the sampler 'mine' has changed"):
        run_cell_and_folder(**edited)


def test_a_result_is_saved_as_the_source_and_settings_that_made_it(short, capsys):
    copies(short, "a.mp4")
    Path("b.mp4").write_text("not a video")
    notebook = Notebook("clips", source="a.mp4", sampler="tsn")
    notebook.cell("panel.run()")
    with pytest.raises(VidkitError):
        notebook.run_and_save(source="b.mp4", seed=7)
    notebook.cell("settings.save")
    assert [each.name for each in Path("out").glob("*.npz")] == ["a.mp4.npz"]
    assert (
        json.loads(Path("out/manifest.jsonl").read_text().split("\n")[0])["settings"]["seed"] == 0
    )
    assert "b.mp4" not in capsys.readouterr().out


def test_a_sampler_that_a_later_cell_defines_is_said_to_be_missing(short, own_registry):
    with forgetting_components():
        exec(CELL.format(frames=[1, 2], shift=0), {"vidkit": vidkit, "__name__": "__main__"})
        Notebook("clips", person=True, source=str(short)).edit(sampler="mine")
    restarted = Notebook("clips", person=True, source=str(short)).edit(seed=1)
    with pytest.raises(OptionError, match="The sampler 'mine' is missing"):
        restarted.cell("panel.run()")
    assert "is missing" in restarted.press()
    exec(CELL.format(frames=[1, 2], shift=0), {"vidkit": vidkit, "__name__": "__main__"})
    assert Notebook("clips", person=True, source=str(short)).panel.job.sampler.name == "mine"
