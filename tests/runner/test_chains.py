import random

import pytest

from tests.runner.summing import Summing, chain, sums, write
from vidkit import run_batch


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def run(tmp_path, data):
    return lambda **options: run_batch(Summing(), data, tmp_path / "out", **options)


def states(folder):
    return list(folder.glob("out/.vidkit-batch/states/*"))


def names(records):
    return [record.name[:-4] for record in records]


@pytest.mark.usefixtures("only_hangs_time_out")
def test_chains_run_side_by_side_and_a_bad_source_costs_only_itself(data, run):
    chain(data / "a", "x", "meet", "crash", "y", "z")
    chain(data / "b", "meet", "hang", "u", "bad", "v", "w")
    summary = run(workers=2, timeout_seconds=1)
    assert sums(summary) == ["x", "xmeet", "y", "yz", "meet", "u", "v", "vw"]
    assert [record.status for record in summary.failed] == ["crashed", "hung", "failed"]


@pytest.mark.usefixtures("inline")
class TestRunningAgain:
    def test_only_new_sources_are_done_and_few_states_kept(self, data, run, tmp_path):
        chain(data, *"a" * 205)
        run()
        assert len(states(tmp_path)) == 6
        write(data / "205.mp4", "b")
        calls = []
        summary = run(progress=lambda *call: calls.append(call))
        assert (names(summary.done), sums(summary)[-1]) == (["205"], "a" * 205 + "b")
        assert calls[-1] == (1, 1)
        write(data / "202.mp4", "c")
        assert names(run().done) == [str(number) for number in range(132, 206)]
        assert not run().done
        assert len(states(tmp_path)) == 6

    def test_a_change_reaches_no_further_than_the_next_fresh_start(self, data, run):
        chain(data, "a", "!b", "c", "d", "!e", "f", "g")
        run()
        write(data / "003.mp4", "D")
        calls = []
        summary = run(progress=lambda *call: calls.append(call))
        assert sums(summary) == ["a", "!b", "!bc", "!bcD", "!e", "!ef", "!efg"]
        assert names(summary.done) == ["001", "002", "003", "004"]
        assert calls[-1] == (4, 4)

    def test_deleting_the_oldest_sources_costs_nothing(self, data, run):
        chain(data, *"abcd")
        run()
        (data / "000.mp4").unlink()
        write(data / "004.mp4", "e")
        assert names(run().done) == ["004"]

    def test_states_of_other_runs_are_bounded_and_go_with_their_sources(self, data, run, tmp_path):
        for number in range(135):
            write(path := data / f"{number:03}.mp4", "a")
            run_batch(Summing(), path, tmp_path / "out", progress=False)
        assert len(states(tmp_path)) == 129
        for path in sorted(data.iterdir())[1:]:
            path.unlink()
        run()
        assert not states(tmp_path)

    def test_a_source_that_keeps_failing_costs_nothing_until_it_works(self, data, run):
        chain(data, *"abcdefg")
        (data / "002.locked").touch()
        run()
        summary = run()
        assert (names(summary.done), names(summary.failed)) == ([], ["002"])
        (data / "002.locked").unlink()
        assert sums(run()) == ["abcdefg"[:end] for end in range(1, 8)]

    def test_the_newest_source_may_be_unfinished(self, data, run):
        chain(data, *"abc", "bad")
        run()
        for text in ("d", "dd"):
            write(data / "003.mp4", text)
            summary = run()
            assert (names(summary.done), sums(summary)[-1]) == (["003"], f"abc{text}")

    def test_many_chains_keep_the_states_of_the_newest(self, data, run, tmp_path):
        for number in range(70):
            chain(data / f"{number:02}", "a")
        run()
        assert len(states(tmp_path)) == 64

    @pytest.mark.parametrize("seed", range(4))
    def test_any_history_gives_what_a_first_run_gives(self, data, run, tmp_path, seed):
        rng = random.Random(seed)
        write(data / "!.mp4", "first")
        for _ in range(40):
            for _ in range(rng.randint(1, 3)):
                path, act = data / f"{rng.randrange(12):03}.mp4", rng.random()
                if act < 0.7:
                    write(path, rng.choice([*"abcdefgh", "!", "bad"]))
                elif act < 0.8:
                    path.unlink(missing_ok=True)
                elif act < 0.9 and states(tmp_path):
                    rng.choice(sorted(states(tmp_path))).write_text("cut off")
                else:
                    (tmp_path / f"out/{path.name}.sum").unlink(missing_ok=True)
            expected, so_far = [], ""
            for text in (path.read_text() for path in sorted(data.iterdir())):
                so_far = {"bad": "", "!": "!"}.get(text, so_far + text)
                expected += [so_far] * bool(so_far)
            assert sums(run()) == expected
            assert not run().done
