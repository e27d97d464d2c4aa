import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidkit import VidkitError, read_list
from vidkit.errors import OptionError, SourceError, VidkitWarning


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if name.endswith("/") else (folder / name).touch()


def read(folder, text, **options):
    (folder / "list.txt").write_bytes(text.encode())
    entries = read_list(folder / "list.txt", **{"missing": "keep"} | options)
    return [(entry.key, entry.labels, entry.frame_range) for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        "my clips/café 1.mp4 3\nb.avi 4\n",
        "\ufeffmy clips/café 1.mp4 3\r\n\r\nb.avi 4",
        "my clips/café 1.mp4 3\rb.avi 4\r",
        "my clips/café 1.mp4\t3\t\nb.avi\t4\t\n\t\t\n",
        "my clips/café 1.mp4;3\n;\nb.avi;4\n",
        "my clips/café 1.mp4, 3\nb.avi, 4\n",
        '"my clips/café 1.mp4","3"\n"b.avi","4"\n',
        '"my clips/café 1.mp4 3"\nb.avi 4\n',
        "# training set\n  .\\my clips\\café 1.mp4   3.0  \n./b.avi 4\n",
        unicodedata.normalize("NFD", "my clips/café 1.mp4 3\nb.avi 4\n"),
        "\ufeffmy clips/café 1.mp4 3\n\ufeffb.avi 4\n",
        "my clips/café 1.mp4 3  # blurred\nb.avi 4\n",
        "video_path label\nmy clips/café 1.mp4 3\nb.avi 4\n",
        "name,label\nmy clips/café 1.mp4,3\nb.avi,4\n",
        "video_name,target\nmy clips/café 1.mp4,3\nb.avi,4\n",
        "path label\nmy clips/café 1.mp4 3\nb.avi 4\n",
        "path,label\nmy clips/café 1.mp4,3\npath,label\nb.avi,4\n",
        "sep=;\nMy videos;;\n Label ;File Name;Notes\n3;my clips/café 1.mp4;a, b\n4.0;b.avi\n",
        "\tPATH\tLABEL\n0\tmy clips/café 1.mp4\t3\n1\tb.avi\t4e+00\n",
        'notes,video_path,class\n"two\nlines",my clips/café 1.mp4,3\n,b.avi,4\n',
    ],
)
def test_lists_as_people_save_them_give_the_same_entries(tmp_path, text):
    make(tmp_path, "my clips/café 1.mp4", "b.avi")
    assert read(tmp_path, text, missing="error") == [
        ("my clips/café 1.mp4", (3,), None),
        ("b.avi", (4,), None),
    ]


def test_several_numbers_are_settled_by_what_is_on_disk(tmp_path):
    make(tmp_path, "a.mp4", "frames.mp4/", "take 2/", "video/")
    assert read(tmp_path, "a.mp4 30 1\nframes.mp4 30 1\ntake 2 5 1 7\n") == [
        ("a.mp4", (30, 1), None),
        ("frames.mp4", (1,), range(30)),
        ("take 2", (1, 7), range(5)),
    ]
    assert read(tmp_path, "video;9;1\ngone;8;2\n") == [
        ("video", (1,), range(9)),
        ("gone", (2,), range(8)),
    ]


def test_an_ambiguous_layout_names_the_choice(tmp_path):
    with pytest.raises(OptionError, match=r'line 1: .*Set root, or set layout to "videos"'):
        read(tmp_path, "imgs 2 5 127\n")
    make(tmp_path, "imgs/")
    with pytest.raises(OptionError, match=r'"frames" .* or "frames_with_offset"'):
        read(tmp_path, "imgs 2 5 127\n")
    assert read(tmp_path, "imgs 2 5 127", layout="frames") == [("imgs", (5, 127), range(2))]
    assert read(tmp_path, "imgs 2 5 1", layout="frames_with_offset") == [
        ("imgs", (1,), range(2, 7))
    ]


def test_kinetics_files_are_found_however_they_were_filed(tmp_path):
    make(tmp_path, "air_drumming/-a_000001_000011.mp4", "tap dancing/b_000417_000427.mkv")
    make(tmp_path, "c_000000_000010.mp4")
    rows = "air drumming,-a,1,11\ntap dancing,b,417,427\nyoga,c,0,10\nair drumming,gone,2,12\n"
    assert read(tmp_path, f"label,youtube_id,time_start,time_end\n{rows}") == [
        ("air_drumming/-a_000001_000011.mp4", ("air drumming",), None),
        ("tap dancing/b_000417_000427.mkv", ("tap dancing",), None),
        ("c_000000_000010.mp4", ("yoga",), None),
        ("air_drumming/gone_000002_000012.mp4", ("air drumming",), None),
    ]


def test_ucf101_labels_count_from_zero_once(tmp_path):
    name = "Archery/v_Archery_g08_c01.avi"
    with pytest.raises(OptionError, match=r'"ucf101" \(from 1\) or "videos"'):
        read(tmp_path, f"{name} 3\r\n")
    assert read(tmp_path, f"{name} 3\r\n", layout="ucf101") == [(name, (2,), None)]
    (tmp_path / "classInd.txt").write_bytes(b"2 ApplyLipstick\r\n3 Archery\r\n")
    assert read(tmp_path, f"{name} 2\n") == read(tmp_path, f"{name} 3\r\n") == [(name, (2,), None)]
    assert read_list(tmp_path / "list.txt", missing="keep")[0].label_names == ("Archery",)
    assert read(tmp_path, f"{name}\r\n") == [(name, (), None)]


def test_labels_may_be_names(tmp_path):
    expected = [
        ("a.mp4", ("brush hair",), None),
        ("b.mp4", ("360",), None),
        ("c.mp4", ("run",), None),
    ]
    assert read(tmp_path, "a.mp4 brush hair\nb.mp4 360\nc.mp4,run\n") == expected
    assert read(tmp_path, "path,label\na.mp4,brush\xa0hair\nb.mp4,360\nc.mp4,run\n") == expected


def test_a_tables_ranges_are_read_or_warned_of(tmp_path):
    text = "path,start_frame,frame_count\na.mp4,10,20\nb.mp4,,\n"
    assert read(tmp_path, text) == [("a.mp4", (), range(10, 30)), ("b.mp4", (), None)]
    with pytest.warns(VidkitWarning, match="whole files are used, whatever start and end say"):
        read(tmp_path, "path,start,end\na.mp4,1.5,3\n")


def test_missing_files_are_reported_together(tmp_path):
    make(tmp_path, "data/b.mp4")
    text, told = "a.mp4\nb.mp4\nc.mp4\n", "2 of 3 sources are missing: a.mp4, c.mp4"
    for missing, count in (("warn", 3), ("skip", 1)):
        with pytest.warns(VidkitWarning, match=told) as caught:
            assert len(read(tmp_path, text, root=tmp_path / "data", missing=missing)) == count
        assert len(caught) == 1
    with pytest.raises(SourceError, match=r"3 of 3 .* Set root"):
        read(tmp_path, text, missing="error")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("\n\n", {}, "lists no sources"),
        ("path,label\n", {}, "lists no sources"),
        ("a.mp4\0", {}, "line 1: This is not a list"),
        ("x" * 40_000, {}, "line 1: This is not a list"),
        ("a.mp4", {"layout": "frame"}, "Did you mean 'frames'"),
        ("a.mp4", {"layout": "frames"}, "line 1: 'a.mp4' is not a row of frames"),
        ("a.mp4", {"layout": "kinetics"}, "no header with youtube_id"),
        ("a.mp4", {"root": "no such folder"}, "is not a folder"),
        ("a -5 1", {"layout": "frames"}, "-5 is not a number of frames"),
        ("path,label\n\na, b.mp4,3\n", {}, "line 3: The row does not fit"),
        ('path,label\n"a.mp4,3\nb.mp4,4\n', {}, "line 2: The row does not fit"),
        ("path,label\n,3\n", {}, "line 2: The path cell is empty"),
        ("path,label\na.mp4,3\nb.mp4,n/a\n", {}, "label of b.mp4 is 'n/a'"),
        ("path;start_frame;frame_count\na.mp4;0;1.000\n", {}, "'1.000', not a whole number"),
        ("youtube_id,time_start,time_end\n#NAME?,1,11\n", {}, "spreadsheet has replaced the id"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_list_names_the_cause(tmp_path, text, options, cause):
    with pytest.raises(VidkitError, match=cause):
        read(tmp_path, text, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["café", "é", "°", "caf€", "Größe", "ÀÉÈÇÃ", "it\u2019s", "xéé#&"])
def test_a_short_list_is_read_in_each_of_excels_encodings(tmp_path, encoding, name):
    for text in (f"{name}.mp4 1", f"path;label\r\n{name}.mp4;1\r\n"):
        (tmp_path / "list.csv").write_text(text, encoding)
        assert [e.key for e in read_list(tmp_path / "list.csv", missing="keep")] == [f"{name}.mp4"]


@given(
    st.lists(st.tuples(st.text("ab é1#'&-.", min_size=1), st.integers(0, 999)), min_size=1),
    st.sampled_from([" ", "\t", ";", ",", "  "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_name_survives_any_separator(rows, separator, ending):
    text = "".join(f"x{name}.mp4{separator}{label}{ending}" for name, label in rows)
    with tempfile.TemporaryDirectory() as folder:
        assert read(Path(folder), text) == [(f"x{name}.mp4", (n,), None) for name, n in rows]


WORDS = ["path", "label", "youtube_id,time_start,time_end", "a.mp4", "..", "~", "7", "-1", "1e+99"]


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
@given(st.lists(st.sampled_from([*WORDS, *"\"',;\t \n\n\\/é\xa0\x0c²"]), max_size=25).map("".join))
def test_any_text_gives_entries_or_a_vidkit_error(text):
    with tempfile.TemporaryDirectory() as folder, suppress(VidkitError):
        assert all(key for key, _, _ in read(Path(folder), text))


@pytest.mark.parametrize(
    ("name", "layout", "count", "first"),
    [
        ("kinetics400_val.csv", None, 199, ("0wR5jVB-WPk_000417_000427.mp4", ("abseiling",), None)),
        ("kinetics400_test.csv", None, 49, ("--6bJUbfpnQ_000017_000027.mp4", (), None)),
        ("ucf101_trainlist01.txt", None, 200, ("v_ApplyEyeMakeup_g08_c01.avi", (0,), None)),
        ("ucf101_testlist01.txt", None, 50, ("v_ApplyEyeMakeup_g01_c01.avi", (), None)),
        ("paddlevideo_videos.list", None, 128, ("_4YTwq0-73Y_000044_000054.mp4", (0,), None)),
        (
            "paddlevideo_frames.list",
            "frames",
            200,
            ("_4YTwq0-73Y_000044_000054.mp4", (0,), range(300)),
        ),
        ("paddlevideo_yt8m.list", None, 20, ("train0255_split_0.pkl", (), None)),
        ("mmaction2_video_test_list_multi_label.txt", "videos", 2, ("test.mp4", (0, 3), None)),
        ("mmaction2_rawframe_test_list_multi_label.txt", "frames", 2, ("imgs", (1,), range(5))),
    ],
)
def test_published_lists(shared, name, layout, count, first):
    entries = read_list(shared / "real/lists" / name, layout=layout, missing="keep")
    assert len(entries) == count
    assert (entries[0].path.name, entries[0].labels, entries[0].frame_range) == first


def test_a_class_that_is_named_like_a_column_makes_no_header(tmp_path):
    rows = read(tmp_path, "a.mp4,saw\nb.mp4,file\nc.mp4,drill\n")
    assert rows == [
        ("a.mp4", ("saw",), None),
        ("b.mp4", ("file",), None),
        ("c.mp4", ("drill",), None),
    ]
