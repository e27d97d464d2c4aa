import pytest

import vidkit
from tests.features.records import pickled, youtube8m_record
from vidkit.errors import SourceError

YOUTUBE8M = (
    "Index,TrainVideoCount,KnowledgeGraphId,Name,WikiUrl,WikiDescription\n"
    '1,539945,/m/01mw1,"Café, bar",https://example.org/1,"Two\nlines"\n'
    "0,788288,/m/03bt1gh,Game,https://example.org/0,Play\n"
)


def read_vocabulary(path):
    record = pickled(path.with_name("record.pkl"), youtube8m_record())
    return vidkit.load_features(record, vocabulary=path).vocabulary


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocabulary.csv", YOUTUBE8M),
        ("bom.csv", "\ufeff" + YOUTUBE8M.replace("\n", "\r\n")),
        ("titled.csv", "Labels\n\n INDEX ; name \n0;Game\n;\n1;Café, bar\n"),
        ("label_names.tsv", "label_id\tlabel_name\n0\tGame\n1\tCafé, bar"),
        ("map.json", '{"1": "Café, bar", "0": "Game"}'),
        ("list.json", '["Game", "Café, bar"]'),
        ("json.txt", '[\n "Game",\n "Café, bar"\n]'),
        ("floats.csv", 'Index,Name\n0.0,Game\n1.0,"Café, bar"\n'),
        ("lines.txt", "Game\r\nCafé, bar\r\n\r\n"),
        ("numbered.txt", "1 Café, bar\n0 Game\n"),
    ],
)
def test_every_layout_gives_the_same_names(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_vocabulary(tmp_path / name) == {0: "Game", 1: "Café, bar"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"Count,Title\n5,Game\n", "columns Index and Name"),
        ("a.csv", b"Index,Name\nx,Game\n", "'x' and 'Game' are not"),
        ("a.csv", b"Index,Name\n0,Game\n0,Car\n", "label 0 is both"),
        ("a.csv", "Index,Name\n0,Café\n".encode("cp1252"), "Save it as UTF-8"),
        ("a.json", b'{"Game": 0}', "are not a label's number and name"),
        ("a.csv", b"Index,Name\n0,\n1,\n", "names no labels"),
        ("a.csv", b"Index,Name\n0.5,Game\n", "'0.5' and 'Game' are not"),
        ("a.txt", b"id name\n0 Game\n1 Car\n", "but 'id name' does not"),
        ("a.txt", b"number,title\n0,Game\n1,Car\n", "but 'number,title' does not"),
        ("a.txt", b"\n", "names no labels"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=f"{name}.*{message}"):
        read_vocabulary(tmp_path / name)


def test_a_name_may_start_with_a_number_and_its_control_characters_are_escaped(tmp_path):
    (tmp_path / "a.txt").write_text("3 point shot\n\x1b[2Jdunk\n")
    assert read_vocabulary(tmp_path / "a.txt") == {0: "3 point shot", 1: "\\x1b[2Jdunk"}
