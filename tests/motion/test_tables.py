"""The review's tables, read as lists."""

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import record, table
from tests.motion.test_review import column, run

TABLES = ("events.csv", "doubts.csv", "sources.csv")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Two cards with the same names. An event spans the first one's files."""
    top = tmp_path_factory.mktemp("tables")
    for name, first in [("a_1.mp4", 0), ("a_2.mp4", 4)]:
        record(top / "one" / name, [(2.5, 5.5)], first=first)
    record(top / "two/a_1.mp4", [(2, 2.2)])
    record(top / "two/a_2.mp4")
    run([top / "one", top / "two"], top / "out", join=True, review_clips=False)
    return top / "out"


def test_each_table_reads_as_its_stretches_of_footage(out):
    def read(name):
        entries = vidkit.read_list(out / name)
        assert all(each.path == out.parent / each.key for each in entries)
        return [(each.key, each.start_seconds, each.end_seconds) for each in entries]

    assert read("events.csv") == [("one/a_1.mp4", 2.5, 4), ("one/a_2.mp4", 0, 1.5)]
    assert read("doubts.csv") == [("two/a_1.mp4", 2, 2.2)]
    names = [f"{card}/a_{number}.mp4" for card in ("one", "two") for number in (1, 2)]
    assert read("sources.csv") == [(name, None, None) for name in names]
    assert column(out / "sources.csv", "source") == [(name,) for name in names]
    assert column(out / "events.csv", "start_seconds", "end_seconds") == [("2.5", "5.5")]


def test_every_row_has_a_name_a_score_and_a_picture_with_nothing_drawn_on_it(out):
    def is_marked(name):
        pixels = np.asarray(Image.open(out / name), int)
        return (pixels[..., 1] - pixels[..., 0] > 60).any()

    rows = [row for name in TABLES for row in table(out / name)]
    assert len({row["vidkit_row"] for row in rows}) == len(rows) == 6
    for row in rows:
        assert 0 <= float(row["score"]) <= 1
        assert not is_marked(row["picture"])
        assert is_marked(row["thumbnail"]) == (row["verdict"] != "empty")
