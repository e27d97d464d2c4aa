"""Stretches, named columns, pairs and DataFrames."""

import io
from datetime import timedelta

import numpy as np
import pytest

import vidkit
from tests.runner.test_lists import make
from tests.sources.finding import entries_of
from vidkit.errors import OptionError, SourceError, VidkitError, VidkitWarning

EPIC = """\
narration_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,verb_class
P01_01_0,P01_01,00:00:01.089,00:00:00.14,00:00:03.37,8,3
P01_01_1,P01_01,01:00:02.629,01:00:04.37,01:00:06.17,262,6
"""
COLUMNS = {
    "path": "video_id",
    "label": "verb_class",
    "start_seconds": "start_timestamp",
    "end_seconds": "stop_timestamp",
}


def rows(entries):
    return [(each.key, each.labels, each.start_seconds, each.end_seconds) for each in entries]


def read(folder, text, **options):
    (folder / "list.csv").write_text(text)
    return rows(vidkit.read_list(folder / "list.csv", **{"missing": "keep"} | options))


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("90.5", 90.5), ("1,5", 1.5), ("01:30.5", 90.5), ("1:01:30.25", 3690.25), ("90:00", 5400)],
)
def test_times_are_read_alike_everywhere(tmp_path, time, seconds):
    assert vidkit.Entry("a.mp4", start_seconds=time).start_seconds == seconds
    assert read(tmp_path, f"path;start_seconds;end_seconds\na.mp4;;{time}\nb.mp4;;\n") == [
        ("a.mp4", (), None, seconds),
        ("b.mp4", (), None, None),
    ]


@pytest.mark.parametrize("time", ["0:61", "0:60:00", "1:2:3:4", "soon", "-1", "nan", "9"])
def test_a_bad_time_names_its_line(tmp_path, time):
    with pytest.raises(SourceError, match="line 2: "):
        read(tmp_path, f"path,start_seconds,end_seconds\na.mp4,{time},9\n")


def test_a_job_takes_a_time_as_text(video):
    clips = vidkit.sample_clips(
        video, sampler="tsn", start_seconds="00:00:01", end_seconds="0:01.5"
    )
    assert 1 <= clips.seconds.min() <= clips.seconds.max() < 1.5


@pytest.mark.parametrize("file", ["P01_01.mp4", "P01/videos/P01_01.MP4"])
def test_epic_kitchens(tmp_path, file):
    make(tmp_path, file)
    expected = [(file, (3,), 0.14, 3.37), (file, (6,), 3604.37, 3606.17)]
    assert read(tmp_path, EPIC, columns=COLUMNS) == expected
    text = ",".join(f"{role}={name}" for role, name in COLUMNS.items())
    assert read(tmp_path, EPIC, columns=text) == expected
    how = "path=video_id,start_seconds=start_timestamp,end_seconds=stop_timestamp"
    with pytest.raises(OptionError, match=how):
        read(tmp_path, EPIC)
    with pytest.warns(VidkitWarning, match=f"whole files are used.*{how}"):
        assert read(tmp_path, EPIC, columns={"path": "video_id"}) == [(file, (), None, None)] * 2


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"path": "video_idd"}, "Did you mean 'video_id'"),
        ({"lable": "verb"}, "Did you mean 'label'"),
        ("video_id", "must name a column for each role"),
        ({"path": "video_id", "start_frame": "start_frame"}, "only work together"),
        (COLUMNS, "line 2: P01_01 may be P01_01.avi or P01_01.mp4"),
    ],
)
def test_bad_columns_name_the_cause(tmp_path, columns, cause):
    make(tmp_path, "P01_01.mp4", "P01_01.avi")
    with pytest.raises(VidkitError, match=cause):
        read(tmp_path, EPIC, columns=columns)


@pytest.mark.parametrize(
    "text",
    [
        "```csv\npath,label\na.mp4,1\n```\n",
        "path,label\na.mp4,1\nTotal,1\n",
        "label,path\n1,a.mp4\n,TOTAL:\n",
        "```\na.mp4 1\nTotal: 1 video\n```",
    ],
)
def test_totals_and_code_fences_are_no_files(tmp_path, text):
    assert read(tmp_path, text) == [("a.mp4", (1,), None, None)]


def test_a_header_without_paths_is_no_file(tmp_path):
    with pytest.raises(OptionError, match="has no column named path"):
        read(tmp_path, "clip,start_seconds\na.mp4,1\n")


def test_a_pasted_space_finds_its_file(tmp_path):
    make(tmp_path, "a b.mp4")
    assert read(tmp_path, "path\na\xa0b.mp4\n") == [("a b.mp4", (), None, None)]


def test_what_is_really_called_total_stays(tmp_path):
    make(tmp_path, "total/")
    assert [row[0] for row in read(tmp_path, "total 1\nTotal.mp4 2\n")] == ["total", "Total.mp4"]


def test_pairs_are_a_list(tmp_path):
    pairs = [("a.mp4", 1), [tmp_path / "x/b.mp4", np.int64(2)], ("c.mp4", [3, 4]), ("a.mp4", None)]
    expected = read(tmp_path, "a.mp4 1\nx/b.mp4 2\nc.mp4 3 4\na.mp4\n", layout="videos")
    assert rows(vidkit.read_list(pairs, root=tmp_path, missing="keep")) == expected
    assert rows(entries_of(iter(pairs), root=tmp_path)) == expected
    assert rows(entries_of((tmp_path / "a.mp4", 1))) == expected[:1]
    assert len(entries_of(("a.mp4", "b.mp4"))) == 2
    with pytest.raises(OptionError, match="Row 0 must be a path or a"):
        entries_of([("a.mp4", 1, 2)])


def test_a_dataframe_is_read_as_its_csv(tmp_path):
    pandas = pytest.importorskip("pandas")
    make(tmp_path, "P01_01.mp4")
    frame = pandas.read_csv(io.StringIO(EPIC))
    expected = read(tmp_path, EPIC, columns=COLUMNS)
    assert rows(entries_of(frame, root=tmp_path, columns=COLUMNS)) == expected
    frame = pandas.DataFrame(
        {
            "video": [tmp_path / "a.mp4", b"data"],
            "label": [1, None],
            "end_seconds": [timedelta(seconds=1.5), None],
        }
    )
    first, second = vidkit.read_list(frame, missing="keep")
    assert rows([first, second]) == [("a.mp4", (1,), None, 1.5), (second.key, (), None, None)]
    assert second.open_bytes().read() == b"data"


@pytest.mark.parametrize(
    ("given", "labels"),
    [(3, (3,)), ("run", ("run",)), (np.int64(3), (3,)), (np.array([1, 2]), (1, 2)), ([], ())],
)
def test_one_label_needs_no_tuple_and_a_mapping_keeps_its_labels(given, labels):
    assert vidkit.Entry("a.mp4", labels=given).labels == labels
    assert vidkit.read_list({"a.mp4": given}, missing="keep")[0].labels == labels
    assert entries_of({"a.mp4": given})[0].labels == labels


@pytest.mark.parametrize("labels", [["brush hair", "rock'n'roll"], ["run"], [1, 2], []])
def test_a_cell_may_hold_a_list_before_and_after_saving(tmp_path, labels):
    frame = pytest.importorskip("pandas").DataFrame({"path": ["a.mp4"], "labels": [labels]})
    expected = [("a.mp4", tuple(labels), None, None)]
    assert rows(vidkit.read_list(frame, missing="keep")) == expected
    assert read(tmp_path, frame.to_csv()) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("path,start_seconds,duration\na.mp4,1,2\n", "only one bound, whatever duration"),
        ("a.mp4 1.5 3.0 2\nb.mp4 2.5 4 1\n", "line 1: .* taken for a label"),
        ("a.mp4,0:01,0:03\n", "taken for a label"),
        ("path,from,to\na.mp4,1,5\n", "whole files .*start_seconds=from,end_seconds=to"),
        ("path,In,Out\na.mp4,1,5\n", "whole files .*start_seconds=In,end_seconds=Out"),
    ],
)
def test_times_are_not_passed_over_in_silence(tmp_path, text, warning):
    with pytest.warns(VidkitWarning, match=warning) as caught:
        read(tmp_path, text)
    assert len(caught) == 1
