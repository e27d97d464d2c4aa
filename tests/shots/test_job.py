"""`vidkit shots`: its sources, its list, its stored form and its panel."""

import csv
import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.cut.test_cutter import frames_of
from tests.jobs import job_class
from tests.servers import serving
from tests.shots.footage import shot, written
from tests.workbench.media import edit as set_control
from tests.workbench.media import pixels
from vidkit import Entry
from vidkit.errors import SourceError, VidkitWarning
from vidkit.widgets import ShotsPanel

pytestmark = pytest.mark.usefixtures("inline")

SHOTS = [range(23), range(23, 47), range(47, 70)]


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    """A red, a green and a blue shot, with a keyframe every ten frames."""
    tints = 0.5 + 0.7 * np.eye(3)
    frames = [each * tints[n] for n, span in enumerate(SHOTS) for each in shot(n, len(span))]
    options = {"g": "10", "bf": "0", "sc_threshold": "0"}
    return written(tmp_path_factory.mktemp("edit") / "edit.mp4", frames, options=options)


def ranges(source, **settings):
    return [each.frame_range for each in vidkit.detect_shots(source, **settings).shots]


def rows_of(pack):
    return job_class("pack").listed_in(str(Path(pack).absolute()))


def run(job, sources, out):
    return vidkit.run_batch(job, sources, out, progress=False)


def test_shots_cover_a_stretch_and_keep_its_labels_and_columns(edit):
    source = Entry(edit, labels="run", start_seconds=0.4, end_seconds=2, columns={"person": "ann"})
    shots = vidkit.detect_shots(source).shots
    assert [each.frame_range for each in shots] == [range(10, 23), range(23, 47), range(47, 50)]
    assert {(each.labels, each.columns["person"]) for each in shots} == {(("run",), "ann")}
    assert [each.columns["end_seconds"] for each in shots] == [0.92, 1.88, 2]
    assert ranges(edit, start_seconds=1) == [range(25, 47), SHOTS[2]]
    assert ranges(Entry(edit, frame_range=(22, 23))) == [range(22, 23)]
    assert vidkit.detect_shots(shots[1]).shots == [shots[1]]


def test_any_kind_of_source_has_the_same_shots(edit):
    Path("frames").mkdir()
    for frame in vidkit.open(edit):
        Image.fromarray(frame.pixels).save(f"frames/{frame.indices:03}.jpg")
    [row] = rows_of(vidkit.pack(edit, "set.pack", progress=False))
    assert ranges("frames") == ranges(edit.read_bytes()) == ranges(row) == SHOTS
    with serving(edit.parent) as server:
        run("shots", [f"{server.url}/edit.mp4", row, "frames"], "out")
        listed = vidkit.read_list("out/shots.csv")
        assert [vidkit.open(each).stretch for each in listed] == SHOTS * 3


def test_a_pack_that_holds_fewer_frames_is_still_covered(edit):
    vidkit.pack(Entry(edit, frame_range=(5, 70)), "set.pack", max_fps=12.5, progress=False)
    [row] = rows_of("set.pack")
    assert ranges(row) == [range(5, 23), *SHOTS[1:]]


def test_the_list_leads_into_a_pack_whose_rows_are_in_seconds(edit):
    rows = [Entry(edit, start_seconds=0.3, end_seconds=1.1), Entry(edit, start_seconds=1.5)]
    vidkit.pack(rows, "set.pack", progress=False)
    run("shots", "set.pack", "out")
    shots = [vidkit.open(each) for each in vidkit.read_list("out/shots.csv")]
    assert [[int(frame.indices) for frame in each.stream(each.stretch)] for each in shots] == [
        [*range(*ends)] for ends in [(8, 23), (23, 28), (38, 47), (47, 70)]
    ]


def test_the_list_leads_to_clips_without_a_stray_frame(edit):
    shutil.copy(edit, "a.mp4")
    Path("junk.mp4").write_text("junk")
    rows = ["a.mp4,run,0,2,ann", "junk.mp4,run,0,1,bo", "a.mp4,sit,2,2.8,cy"]
    Path("list.csv").write_text("\n".join(["path,label,start_seconds,end_seconds,person", *rows]))
    assert [each.status for each in run("shots", "list.csv", "out").records].count("failed") == 1
    with Path("out/shots.csv").open() as file:
        names = ("key", "label", "person", "start_seconds", "end_seconds", "transition")
        assert [[row[name] for name in names] for row in csv.DictReader(file)] == [
            ["a.mp4@0-23", "run", "ann", "0.0", "0.92", ""],
            ["a.mp4@23-47", "run", "ann", "0.92", "1.88", "cut"],
            ["a.mp4@47-50", "run", "ann", "1.88", "2.0", "cut"],
            ["a.mp4@50-70", "sit", "cy", "2.0", "2.8", ""],
        ]
    assert run("cut", "out/shots.csv", "clips").ok
    clips = [frames_of(each.path) for each in vidkit.read_list("clips/clips.csv")]
    # OpenCV gives blue first.
    tints = [[2 - frame.mean(axis=(0, 1)).argmax() for frame in clip] for clip in clips]
    assert tints == [[0] * 23, [1] * 24, [2] * 3, [2] * 20]


def test_a_second_run_resumes_and_lists_all(edit):
    run("shots", shutil.copy(edit, "a.mp4"), "out")
    stamp = Path("out/a.mp4.shots.json").stat().st_mtime_ns
    summary = run("shots", ["a.mp4", shutil.copy(edit, "b.mp4")], "out")
    assert Path("out/a.mp4.shots.json").stat().st_mtime_ns == stamp
    assert "6 shots of 2 sources" in summary.summary()
    assert len({each.key for each in vidkit.read_list("out/shots.csv")}) == 6


@pytest.mark.parametrize(("broken", "starts"), [(4, [23, 47]), (30, [23, 47]), (21, [30, 47])])
def test_damage_makes_no_cut_and_shifts_none(edit, broken, starts):
    with av.open(edit) as file:
        packet = list(file.demux(video=0))[broken]
    data = bytearray(edit.read_bytes())
    data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    with pytest.warns(VidkitWarning, match="damaged"):
        result = vidkit.detect_shots(bytes(data))
    assert [each.frame_range.start for each in result.shots] == [0, *starts]
    assert result.shots[-1].frame_range.stop == 70
    assert "do not decode" in result.summary()


def test_a_saved_result_loads_without_its_video_and_a_later_version_is_refused(edit):
    result = vidkit.detect_shots(Entry(shutil.copy(edit, "a.mp4"), labels=3))
    path = result.save("saved.json")
    assert vidkit.load_result(path).picture().tobytes() == result.picture().tobytes()
    Path("a.mp4").unlink()
    loaded = vidkit.load_result(path)
    assert (loaded.shots, loaded.transitions) == (result.shots, result.transitions)
    assert loaded.picture() is None
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(SourceError, match="Upgrade vidkit"):
        vidkit.load_result(path)


def test_the_panel_steps_through_cuts_and_shows_both_sides(edit):
    def tints():
        panel.wait()
        halves = np.array_split(pixels(panel.sides), 2, axis=1)
        return [each.mean(axis=(0, 1)).argmax() for each in halves]

    with ShotsPanel(edit, output_dir="out") as panel:
        assert tints() == [0, 1]
        for _ in range(3):
            panel.next.click()
        assert (panel.scrubber.position, tints()) == (47, [1, 2])
        panel.previous.click()
        assert (panel.scrubber.position, tints()) == (23, [0, 1])
        set_control(panel, "threshold", 1)
        panel.wait()
        assert ("1 shot in" in panel.summary.text, panel.sides.drawn) == (True, False)
        assert len(panel.run().shots) == 1
