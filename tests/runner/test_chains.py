import json
import os
import random

import pytest

from tests.runner.summing import Summing, chain, sums, write
from vidkit import run_batch


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def states(tmp_path):
    return tmp_path / "out/.vidkit-batch/states"


@pytest.fixture
def run(tmp_path, data):
    def run(sources=data, *, reach=2, join=True, out="out", **options):
        return run_batch(Summing(reach=reach, join=join), sources, tmp_path / out, **options)

    return run


def numbers(records, having=None):
    return [int(each.name[-7:-4]) for each in records if not having or each.facts[having]]


def count(folder):
    return len(list(folder.glob("*")))


def test_the_sources_of_one_chain_run_side_by_side(data, run):
    chain(data, "meet", "meet")
    assert sums(run(workers=2)) == ["meet", "meetmeet"]


@pytest.mark.usefixtures("only_hangs_time_out")
@pytest.mark.parametrize(("harm", "status"), [("crash", "crashed"), ("hang", "hung")])
def test_a_crash_costs_the_next_source_at_most_one_run(data, run, harm, status):
    chain(data, "a", harm, "b", "c")
    options = {"reach": 1, "workers": 2, "timeout_seconds": 1}
    assert [record.status for record in run(**options).failed] == [status] * 2
    summary = run(**options)
    assert (sums(summary), numbers(summary.done)) == (["a", "b", "bc"], [2])
    assert not run(**options).done
    write(data / "001.mp4", "x")
    assert sums(run(**options)) == ["a", "ax", "xb", "bc"]


@pytest.mark.usefixtures("inline")
class TestOffers:
    def test_up_to_32_sources_of_the_same_chain_are_offered(self, data, run):
        chain(data / "a", "x", *"a" * 33)
        chain(data / "b", "b")
        assert sums(run(reach=99))[-3:] == ["x" + "a" * 32, "a" * 33, "b"]
        assert not run(reach=99).done

    def test_nothing_before_a_missing_source_is_offered(self, data, run):
        chain(data, *"abcd")
        sources = sorted(data.iterdir())
        sources[1].unlink()
        assert sums(run(sources)) == ["a", "c", "cd"]
        write(sources[1], "b")
        assert sums(run(sources)) == ["a", "ab", "abc", "bcd"]
        sources[1].unlink()
        assert not run(sources).done

    def test_the_first_is_that_of_a_chain_or_the_only_source(self, data, run):
        chain(data / "a", *"ab")
        chain(data / "b", *"cd")
        assert numbers(run().done, "is_first") == [0, 0]
        assert numbers(run(join=False, out="apart").done, "is_first") == []
        assert numbers(run(data / "a/001.mp4", join=False, out="one").done, "is_first") == [1]


@pytest.mark.usefixtures("inline")
class TestRunningAgain:
    def test_a_change_reaches_the_sources_that_used_it(self, data, run):
        chain(data, *"abcde", "!f", "g")
        run()
        write(data / "001.mp4", "B")
        calls = []
        assert numbers(run(progress=lambda *call: calls.append(call)).done) == [1, 2, 3]
        assert calls == [(1, 3), (2, 3), (3, 3)]
        write(data / "004.mp4", "E")
        assert numbers(run().done) == [4]

    def test_deleting_the_oldest_sources_costs_nothing(self, data, run):
        chain(data, *"abcd")
        run()
        (data / "000.mp4").unlink()
        write(data / "004.mp4", "e")
        summary = run()
        assert (numbers(summary.done), sums(summary)) == ([4], ["ab", "abc", "bcd", "cde"])

    @pytest.mark.parametrize("late", [0, 2])
    def test_a_source_may_appear_before_or_between_others(self, data, run, late):
        chain(data, *"abcdef")
        (data / f"{late:03}.mp4").unlink()
        run()
        write(data / f"{late:03}.mp4", "x")
        assert numbers(run().done) == [late, late + 1, late + 2]

    def test_a_source_that_keeps_failing_costs_the_others_nothing(self, data, run):
        chain(data, "a", "bad", "b")
        assert sums(run()) == ["a", "b"]
        summary = run()
        assert (numbers(summary.done), numbers(summary.failed)) == ([], [1])

    def test_links_and_states_of_an_older_release_do_no_harm(self, data, run, states, tmp_path):
        chain(data, *"abc")
        run()
        manifest, key = tmp_path / "out/manifest.jsonl", "0123456789abcdef"
        header, *records = map(json.loads, manifest.read_text().splitlines())
        for record, link in zip(records, [["", key], [key, key], [key, ""]], strict=True):
            record["link"] = link
        manifest.write_text("".join(f"{json.dumps(each)}\n" for each in (header, *records)))
        for name in (f"{key}-{key}.state", f"{key}-{key}.scan", "unfinished/a.scan"):
            write(states / name, "old")
        assert numbers(run().done) == [1, 2]
        assert not states.exists()
        assert not run().done

    @pytest.mark.parametrize("seed", range(4))
    def test_any_history_gives_what_a_first_run_gives(self, data, run, states, tmp_path, seed):
        rng = random.Random(seed)
        write(data / "!.mp4", "!")  # It stays, since results outlive the oldest sources.
        for _ in range(40):
            for _ in range(rng.randint(1, 3)):
                path, act = data / f"{rng.randrange(8):03}.mp4", rng.random()
                if act < 0.7:
                    write(path, rng.choice([*"abcd", "e+", "f+", "g+", "!", "bad"]))
                elif act < 0.85:
                    path.unlink(missing_ok=True)
                elif act < 0.9 and count(states):
                    rng.choice(sorted(states.iterdir())).unlink()
                else:
                    (tmp_path / f"out/{path.name}.sum").unlink(missing_ok=True)
            expected, recent = [], []
            for text in (path.read_text() for path in sorted(data.iterdir())):
                recent = {"bad": [], "!": ["!"]}.get(text, [*recent[-2:], text])
                expected += ["".join(recent)] * bool(recent)
            assert sums(run()) == expected
            assert not run().done


@pytest.mark.usefixtures("inline")
class TestCheckpoints:
    def test_one_is_kept_until_its_source_is_done(self, data, run, states):
        chain(data, *"abc")
        (data / "001.stop").touch()
        run()
        assert count(states) == 1
        (data / "001.stop").unlink()
        assert numbers(run().done, "resumed") == [1]
        assert not states.exists()

    def test_only_the_last_source_of_a_chain_may_grow(self, data, run, states):
        chain(data, "a+", "b+", "c+")
        run()
        assert count(states) == 1
        (data / "000.mp4").unlink()
        write(data / "002.mp4", "cc+")
        write(data / "003.mp4", "d")
        assert numbers(run().done, "resumed") == [2]
        assert not states.exists()

    @pytest.mark.parametrize(("changed", "expected"), [(0, "xbc+"), (1, "axc+")])
    def test_one_is_not_used_after_an_earlier_source_changed(self, data, run, changed, expected):
        chain(data, "a", "b", "c+")
        run()
        write(data / f"{changed:03}.mp4", "x")
        assert sums(run())[-1] == expected

    def test_only_the_newest_sources_may_grow(self, data, run):
        chain(data, *["a+"] * 70)
        run(join=False)
        chain(data, *["aa+"] * 70)
        assert numbers(run(join=False).done, "resumed") == list(range(6, 70))

    def test_only_the_newest_are_kept(self, data, run, states):
        for number in range(130):
            write(states / f"{number:016}.scan", "")
        write(data / "000.mp4", "a+")
        run()
        assert count(states) == 128
        assert min(states.iterdir(), key=os.path.getmtime).name == f"{3:016}.scan"
