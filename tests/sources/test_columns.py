"""A row's cells on its entry, and labels that are floats."""

import csv
import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from vidkit.errors import SourceError, VidkitWarning


def read(folder, text, name="list.csv", **options):
    (folder / name).write_text(text)
    return vidkit.read_list(folder / name, **{"missing": "keep"} | options)


def typed(cells):
    return {name: (cell, type(cell)) for name, cell in cells.items()}


def test_cells_of_a_csv_have_their_columns_type(tmp_path):
    text = "path,Person,age,score,note\na.mp4,007,30,1,5\nb.mp4,12,,2.5,hello\n"
    first, second = (typed(each.columns) for each in read(tmp_path, text))
    assert first == typed({"path": "a.mp4", "Person": "007", "age": 30, "score": 1.0, "note": "5"})
    assert second == typed(
        {"path": "b.mp4", "Person": "12", "age": None, "score": 2.5, "note": "hello"}
    )
    assert read(tmp_path, "a.mp4 1\n")[0].columns == {}


def test_columns_are_read_only_and_survive_copies():
    cells = {"caption": "a dog", "boxes": [1, 2]}
    entry = vidkit.Entry("a.mp4", columns=cells)
    for copy in (pickle.loads(pickle.dumps(entry)), replace(entry, repeat=0)):
        assert copy.columns == cells
        assert {copy} == {entry}
    with pytest.raises(TypeError):
        entry.columns["caption"] = "a cat"
    cells.clear()
    assert entry.columns["caption"] == "a dog"


def test_a_pickled_entry_holds_its_own_row_only(tmp_path):
    entries = read(tmp_path, "path,caption\na.mp4,first\nb.mp4,second\n")
    assert b"second" not in pickle.dumps(entries[0])


@pytest.mark.parametrize("form", ["path,label\na.mp4,{}\nb.mp4,{}\n", "a.mp4 {}\nb.mp4 {}\n"])
@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (("10.5", "3.0"), [(10.5,), (3.0,)]),
        (("2.250", "3.000"), [(2.25,), (3.0,)]),
        (("-1e-3", ""), [(-0.001,), ()]),
        (("1.0", "3.0"), [(1,), (3,)]),
    ],
)
def test_one_fraction_makes_all_labels_floats(tmp_path, form, written, labels):
    entries = read(tmp_path, form.format(*written))
    assert repr([each.labels for each in entries]) == repr(labels)
    assert not any(each.label_names for each in entries)


def test_a_name_among_floats_is_refused_and_a_float_among_names_is_a_name(tmp_path):
    with pytest.raises(SourceError, match=r"label of c\.mp4 is 'n/a'"):
        read(tmp_path, "a.mp4 1.5\nb.mp4 2.5\nc.mp4 n/a\n")
    assert read(tmp_path, "a.mp4 1.10\nb.mp4 run\nc.mp4 hop\n")[0].labels == ("1.10",)


def test_a_decimal_comma_in_a_label_is_pointed_out(tmp_path):
    with pytest.warns(VidkitWarning, match="1,5 is read as two"):
        assert read(tmp_path, "path;label\na.mp4;10,5\n")[0].labels == (10, 5)


def test_true_and_false_are_booleans(tmp_path):
    entries = read(tmp_path, "path,seen\na.mp4,TRUE\nb.mp4,False\n")
    assert repr([each.columns["seen"] for each in entries]) == "[True, False]"


LINES = st.sampled_from(["", " ", "text", '"', "# a heading", "total", "path,caption", ",,", "```"])


@given(st.lists(st.lists(LINES, max_size=4).map("\n".join), min_size=1, max_size=3))
def test_a_quoted_cell_keeps_every_line(tmp_path_factory, captions):
    path = tmp_path_factory.mktemp("quoted") / "list.csv"
    with path.open("w", newline="") as file:
        rows = [(f"{number}.mp4", each) for number, each in enumerate(captions)]
        csv.writer(file).writerows([("path", "caption"), *rows])
    entries = vidkit.read_list(path, missing="keep")
    assert [each.columns["caption"] for each in entries] == [each.strip() for each in captions]


def test_a_dataframe_has_the_cells_of_its_parquet_file(tmp_path):
    pandas = pytest.importorskip("pandas")
    cells = {
        "path": ["a.mp4", "b.mp4"],
        "tags": [[1, 2], [3]],
        "who": ["x", None],
        "n": [0.5, None],
    }
    pandas.DataFrame(cells).to_parquet(tmp_path / "list.parquet")
    for table in (tmp_path / "list.parquet", pandas.read_parquet(tmp_path / "list.parquet")):
        entries = vidkit.read_list(table, missing="keep")
        assert repr({name: [each.columns[name] for each in entries] for name in cells}) == repr(
            cells
        )
