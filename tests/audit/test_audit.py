import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.decoders.awkward import KINDS
from tests.hanging import hang
from vidkit.errors import OptionError
from vidkit.jobs.audit.inspection import judge
from vidkit.jobs.audit.peers import Peer, ask
from vidkit.testing import numbered_video, paint_number, read_number, write_video


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    for name in ["b_frames.mp4", "variable_rate.mp4", "turned_90.mp4", "overstated_count.avi"]:
        KINDS[name](folder / name)
    write_video(folder / "still.mp4", [paint_number(5)] * 90)
    numbered_video(folder / "short.mp4", 20)
    data = bytearray((folder / "b_frames.mp4").read_bytes())
    (folder / "unfinished.mp4").write_bytes(data[: len(data) // 2])
    data[len(data) // 2 : len(data) // 2 + 600] = bytes(600)
    (folder / "damaged.mp4").write_bytes(data)
    (folder / "empty.mp4").touch()
    (folder / "frames").mkdir()
    for number in range(70):
        Image.fromarray(paint_number(number)).save(folder / "frames" / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def report(folder):
    sampler = vidkit.sampler("uniform", frames_per_clip=8)
    return vidkit.audit([folder, folder / "missing.mp4"], sampler=sampler)


@pytest.mark.parametrize("name", ["b_frames.mp4", "frames"])
def test_sound_sources_have_no_findings(folder, name):
    [file] = vidkit.audit(folder / name, sampler=vidkit.sampler("uniform", frames_per_clip=8))
    assert (file.status, file.problems) == ("ok", ())


@pytest.mark.parametrize(
    ("name", "kind", "status", "words"),
    [
        ("empty.mp4", "unreadable", "error", "empty"),
        ("missing.mp4", "unreadable", "error", "does not exist"),
        ("unfinished.mp4", "unreadable", "error", "moov"),
        ("damaged.mp4", "damaged", "error", "loses"),
        ("short.mp4", "too_short", "error", "needs 8"),
        ("still.mp4", "frozen", "warning", "one picture"),
        ("overstated_count.avi", "wrong_header_count", "warning", "900 frames; there are 90"),
        ("variable_rate.mp4", "variable_rate", "warning", "33.3 to 100.0 ms"),
        ("turned_90.mp4", "rotated", "warning", "90 degrees"),
    ],
)
def test_each_kind_of_finding(report, name, kind, status, words):
    assert [file.name for file in report.problems(kind)].count(name) == 1
    assert report[name].status == status
    assert words in report[name].facts()["problems"][kind]


def test_peers_are_asked_about_video_files_only(report):
    assert report["b_frames.mp4"].row()["opencv"] == "exact"
    assert report["b_frames.mp4"].row()["decord"] == (
        "exact" if find_spec("decord") else "not installed"
    )
    assert report["frames"].row()["opencv"] is None


def test_the_evidence_shows_the_frames_that_the_finding_names(report, folder):
    import cv2

    [finding] = [each for each in report["variable_rate.mp4"].findings if each.kind == "opencv"]
    asked, got = map(int, re.findall(r"frame (\d+)", finding.message))
    capture = cv2.VideoCapture(str(folder / "variable_rate.mp4"))
    capture.set(cv2.CAP_PROP_POS_FRAMES, asked)
    assert read_number(capture.read()[1]) == got != asked
    left, right, _ = np.array_split(np.asarray(finding.picture())[4:184], 3, axis=1)
    assert (read_number(left), read_number(right)) == (asked, got)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("late_start.mkv", "wrong count"),
        ("flash.flv", "wrong count"),
        ("overstated_count.avi", "wrong count"),
        ("raw.h264", "other frames"),
    ],
)
def test_a_peer_that_miscounts_is_a_finding(tmp_path, name, verdict):
    import cv2

    KINDS[name](tmp_path / name)
    stated = int(cv2.VideoCapture(str(tmp_path / name)).get(cv2.CAP_PROP_FRAME_COUNT))
    [file] = vidkit.audit(tmp_path / name, probes=6)
    claim = f"counts {stated}" if stated > 0 else "cannot count the"
    assert file.row()["opencv"] == verdict
    assert file.facts()["problems"]["opencv"].endswith(
        f"OpenCV {claim} frames; there are {file.row()['frames']}."
    )


def test_real_footage(shared):
    if not find_spec("decord"):
        pytest.skip("decord is not installed")
    videos = shared / "real/videos"
    hmdb, ucf = vidkit.audit([next(videos.glob("hmdb51*")), next(videos.glob("v_Soccer*"))])
    assert ucf.status == "ok"
    assert (hmdb.row()["opencv"], hmdb.row()["decord"]) == ("wrong count", "other frames")
    assert hmdb.facts()["problems"]["opencv"] == "OpenCV counts 84 frames; there are 83."
    asked, got = map(int, re.findall(r"frame (\d+)", hmdb.facts()["problems"]["decord"]))
    assert got == asked - 1


def test_a_sampler_that_repeats_frames_counts_as_too_short(folder):
    sampler = vidkit.sampler("tsn", segments=32)
    [file] = vidkit.audit(folder / "short.mp4", sampler=sampler, peers=False)
    assert file.problems == ("too_short",)
    assert file.row()["opencv"] is None


def test_a_decoder_that_hangs_or_crashes_costs_one_row(folder, only_hangs_time_out):
    class Fragile(vidkit.Decoder):
        name = "fragile"

        def open(self, source):
            if source.name == "still.mp4":
                hang()
            if source.name == "short.mp4":
                os._exit(3)
            return vidkit.decoder("pyav").open(source)

    sources = [folder / name for name in ["still.mp4", "short.mp4", "b_frames.mp4"]]
    hung, crashed, fine = vidkit.audit(sources, decoder=Fragile(), stall_seconds=1, workers=2)
    assert "no progress" in hung.row()["details"]
    assert "crashed" in crashed.row()["details"]
    assert (hung.problems, crashed.problems, fine.problems) == (
        ("unreadable",),
        ("unreadable",),
        (),
    )


@pytest.mark.parametrize(
    ("misbehave", "verdict"),
    [
        (hang, "hangs"),
        (lambda path: os._exit(3), "crashes"),
        (lambda path: 1 / 0, "fails"),
    ],
)
def test_a_peer_that_hangs_or_crashes_is_a_finding(
    numbered, misbehave, verdict, only_hangs_time_out
):
    answer = ask(Peer("test peer", "os", misbehave), numbered, [0], 0.5)
    word, finding = judge("opencv", answer, [], vidkit.open(numbered).info)
    assert word == verdict
    assert f"OpenCV {verdict} on this file" in finding.message


def test_a_misspelt_setting_is_an_error_and_not_a_row(folder):
    with pytest.raises(OptionError, match="Did you mean 'sampler'"):
        vidkit.audit(folder, samplr="uniform")


def test_the_command_writes_the_same_rows(report, folder, tmp_path):
    names = ["empty.mp4", "variable_rate.mp4"]
    command = ["audit", *(folder / name for name in names), "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "vidkit", *command], capture_output=True, check=False)
    stored = json.loads((tmp_path / "audit.json").read_text())
    assert stored["files"] == [report[name].to_dict() for name in names]
    saved = vidkit.load_result(tmp_path / "variable_rate.mp4.audit")
    assert saved.findings[1].jpeg() == report["variable_rate.mp4"].findings[1].jpeg()


def test_a_report_is_indexed_like_a_list(report):
    assert list(reversed(report)) == list(report.files[::-1])
    assert report[1:3].rows == report.rows[1:3]
    for part, key, message in [
        (report[:2], 5, "2 files. Give a whole number from 0 to 1"),
        (report[:2], 0.5, "whole number"),
        (report[:2], slice("a"), "whole numbers"),
        (report[:0], 0, "0 files"),
    ]:
        with pytest.raises(vidkit.VidkitError, match=message) as caught:
            part[key]
        assert isinstance(caught.value, IndexError)
