"""Tables in every format, with and without a header."""

import json
import sys
import tarfile

import pytest

import vidkit
from tests.runner.test_lists import make
from tests.sources.finding import entries_of
from vidkit.errors import OptionError, SourceError, UnavailableError, VidkitError
from vidkit.testing import read_number

pandas = pytest.importorskip("pandas")

ROWS = [
    {"file_name": "clips/a.mp4", "label": "run", "end_seconds": 1.5, "who": "007", "age": 30},
    {"file_name": "clips/é.mp4", "label": "jump", "end_seconds": 2.0, "who": "ida", "age": 4},
]
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "array.jsonl": lambda frame, path: frame.to_json(path, orient="records"),
    "excel.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "lines.json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def check(entries, folder):
    assert [(e.path, e.labels, e.end_seconds) for e in entries] == [
        (folder / row["file_name"], (row["label"],), row["end_seconds"]) for row in ROWS
    ]
    assert repr([dict(each.columns) for each in entries]) == repr(ROWS)


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_format_gives_the_same_entries(tmp_path, name):
    WRITERS[name](pandas.DataFrame(ROWS), tmp_path / name)
    check(entries_of(tmp_path / name), tmp_path)


def test_tables_in_memory_give_the_same_entries(tmp_path):
    datasets, arrow = pytest.importorskip("datasets"), pytest.importorskip("pyarrow")
    reordered = datasets.Dataset.from_list(ROWS[::-1]).select([1, 0]).with_format("numpy")
    for table in (pandas.DataFrame(ROWS), arrow.Table.from_pylist(ROWS), reordered):
        check(entries_of(table, root=tmp_path), tmp_path)
    with pytest.raises(OptionError, match="splits train, test"):
        entries_of(datasets.DatasetDict(train=reordered, test=reordered))


@pytest.mark.parametrize("as_parquet", [False, True])
def test_a_dataset_may_hold_its_videos(tmp_path, video, as_parquet):
    datasets = pytest.importorskip("datasets")
    cells = [{"path": "held.mp4", "bytes": video.read_bytes()}, {"path": str(video), "bytes": None}]
    table = datasets.Dataset.from_dict({"filename": ["x", "y"], "video": cells, "label": [0, 1]})
    table = table.cast_column("video", datasets.Video())
    if as_parquet:
        table.to_parquet(table := tmp_path / "t.parquet")
    held, named = vidkit.read_list(table)
    assert held.columns == {"filename": "x", "video": "held.mp4", "label": 0}
    assert read_number(vidkit.open(held)[3]) == 3
    assert (named.path, named.labels) == (video, (1,))


def test_a_command_takes_parquet(tmp_path, video, capsys):
    from vidkit.cli import main

    pandas.DataFrame({"clip": [str(video)]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(SystemExit):
        main(["info", str(tmp_path / "t.parquet"), "--columns", "path=clip", "--json"])
    assert json.loads(capsys.readouterr().out)["source"] == str(video)


def test_parquet_names_the_library_that_it_needs(tmp_path, monkeypatch):
    (tmp_path / "t.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UnavailableError, match="pip install pyarrow"):
        vidkit.read_list(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.parquet", b"path,label\n", "cannot be read as Parquet"),
        ("t.jsonl", b'{"path": "a.mp4"}\n{"path": \n', "not valid JSON: .*line 3"),
        ("t.jsonl", b'{"path": "a.mp4"}\n{"label": 1}', "row 1: The path cell is empty"),
        ("t.json", b'{"database": {"a": {}}}', "one object, with the keys .*database"),
        ("t.json", b'[{"clip": "a.mp4"}]', "no column named path.*path=clip"),
        ("t.json", b"[]", "lists no sources"),
        ("t.xlsx", b"PK\x03\x04\x14\0\x81\x8d", 'Save it as "CSV UTF-8"'),
        ("t.csv", b"clip,caption\na.mp4,a dog\n", "no column named path.*path=clip"),
        ("t.csv", b"a.mp4,1,5,walk\n", "line 1: .*columns="),
        ("t.csv", b"a.mp4,run,0:01,0:03\n", "line 1: .*columns="),
        ("t.csv", b"--abc_def,30,dog barking,train\n", "line 1: .*columns="),
        ("t.txt", b"a.mp4 1 5 walk\n", "line 1: .*columns="),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VidkitError, match=cause) as caught:
        entries_of(tmp_path / name)
    assert not any(word in str(caught.value) for word in ("root", "on_error"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "a.mp4,1,5,walk\n"),
        ("t.csv", "sep=;\na.mp4;1;5;walk\n"),
        ("t.txt", "a.mp4  1 5 walk\n"),
        ("t.csv", "file;first;last;what\na.mp4;1;5;walk\n"),
        ("t.jsonl", '["a.mp4", 1, 5, "walk"]'),
    ],
)
def test_columns_may_be_given_by_number(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    columns = {"path": 0, "start_seconds": 1, "end_seconds": 2, "label": 3}
    [entry] = entries_of(tmp_path / name, columns=columns)
    assert (entry.key, entry.start_seconds, entry.end_seconds) == ("a.mp4", 1, 5)
    assert entry.labels == ("walk",)
    with pytest.raises(OptionError, match="no column '4'"):
        entries_of(tmp_path / name, columns={"path": 0, "label": 4})


def test_rows_of_ids_find_their_files(tmp_path):
    make(tmp_path, "-5KQ.mkv", "_7oW.webm", "video/--a_B_000030.mp4")
    (tmp_path / "ava.csv").write_text(
        "-5KQ,0902,0.077,0.151,0.283,0.811,80,1\n_7oW,1798,0.000,0.2,0.4,1.000,9,12\n"
    )
    entries = vidkit.read_list(tmp_path / "ava.csv", columns="path=0,start_seconds=1,label=6")
    assert [(e.key, e.start_seconds, e.labels, e.columns[2], e.columns["7"]) for e in entries] == [
        ("-5KQ.mkv", 902, (80,), 0.077, 1),
        ("_7oW.webm", 1798, (9,), 0, 12),
    ]
    (tmp_path / "vgg.csv").write_text('--a_B,30,"donkey, ass braying",test\n')
    for columns in ({"path": "{0}_{1:06}", "label": 2}, "label=2,path={0}_{1:06}"):
        [entry] = vidkit.read_list(tmp_path / "vgg.csv", columns=columns)
        assert (entry.key, entry.labels) == ("video/--a_B_000030.mp4", ("donkey, ass braying",))


def test_an_audits_report_is_no_list_unless_its_paths_are_asked_for(tmp_path, video):
    report = vidkit.audit([video], peers=False, progress=False).save(tmp_path / "audit.csv")
    with pytest.raises(SourceError, match=r"audit's report.*keep\.csv.*path=path"):
        entries_of(report)
    assert entries_of(report, columns="path=path")[0].path == video


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["test/jump/1.mp4", "Train/run/1.mp4"], {("jump",), ("run",)}),
        (["extra/1.mp4", "train/1.mp4", "val/1.mp4"], {("extra",), ()}),
        (["car/day/1.mp4", "train/night/1.mp4"], {("car",), ("train",)}),
    ],
)
def test_a_splits_folder_is_no_class(tmp_path, names, labels):
    make(tmp_path / "data", *names)
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        archive.add(tmp_path / "data", "data")
    for source in ("data", "data.tar"):
        assert {each.labels for each in entries_of(tmp_path / source)} == labels


def test_a_shard_takes_the_first_file_that_has_a_label(tmp_path):
    make(tmp_path, "db-0/a.mp4")
    (tmp_path / "db-0/a.json").write_text('{"fps": 30}')
    (tmp_path / "db-0/a.info.json").write_text('{"label": "run"}')
    with tarfile.open(tmp_path / "db-0.tar", "w") as archive:
        archive.add(tmp_path / "db-0", "db-0")
    assert [each.labels for each in entries_of(tmp_path / "db-0.tar")] == [("run",)]
