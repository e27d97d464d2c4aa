import pytest

from vidkit.errors import SourceError
from vidkit.jobs.features.vocabulary import read_vocabulary

YOUTUBE8M = (
    "Index,TrainVideoCount,KnowledgeGraphId,Name,WikiUrl,WikiDescription\n"
    '1,539945,/m/01mw1,"Café, bar",https://example.org/1,"Two\nlines"\n'
    "0,788288,/m/03bt1gh,Game,https://example.org/0,Play\n"
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocabulary.csv", YOUTUBE8M),
        ("bom.csv", "\ufeff" + YOUTUBE8M.replace("\n", "\r\n")),
        ("titled.csv", "Labels\n\n INDEX ; name \n0;Game\n;\n1;Café, bar\n"),
        ("label_names.tsv", "label_id\tlabel_name\n0\tGame\n1\tCafé, bar"),
        ("map.json", '{"1": "Café, bar", "0": "Game"}'),
        ("list.json", '["Game", "Café, bar"]'),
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
        ("a.txt", b"\n", "names no labels"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=f"{name}.*{message}"):
        read_vocabulary(tmp_path / name)
