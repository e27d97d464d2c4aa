import subprocess
import sys
import textwrap
from importlib.metadata import distributions

import numpy as np
import pytest

import vidkit
from vidkit.errors import OptionError, PluginError, UnavailableError
from vidkit.host.registry import Registry

SAMPLER = """
import vidkit

class First(vidkit.Sampler):
    name = "first"
    count: int = 2

    def indices(self, info, rng):
        return [list(range(self.count))]

@vidkit.hookimpl
def vidkit_samplers():
    return [First]
"""


@pytest.fixture
def registry_of(tmp_path, monkeypatch):
    """Installs each source text as a plugin package of its own."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(**packages):
        for name, source in packages.items():
            monkeypatch.delitem(sys.modules, name, raising=False)
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
            (record := tmp_path / f"{name}-1.dist-info").mkdir()
            (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
            (record / "entry_points.txt").write_text(f"[vidkit]\n{name} = {name}\n")
        found = sorted(distributions(path=[str(tmp_path)]), key=lambda each: each.name)
        return Registry(entry for each in found for entry in each.entry_points)

    return install


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("import not_installed", "not_installed"),
        ("raise SystemExit(3)", "SystemExit"),
        (SAMPLER.replace("return [First]", "return [First, 1 / 0]"), "ZeroDivisionError"),
        (SAMPLER.replace("return [First]", "return [First()]"), "not a subclass"),
        (SAMPLER.replace("vidkit_samplers", "vidkit_sampler"), "unknown hook"),
        (SAMPLER.replace("vidkit_samplers", "vidkit_decoders"), "vidkit.Decoder"),
        (SAMPLER.replace("def indices", "def indexes"), "must define indices"),
        (SAMPLER.replace('name = "first"', ""), "needs name"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_broken_plugin_costs_only_itself(registry_of, broken, cause):
    registry = registry_of(a_broken=broken, b_sound=SAMPLER)
    assert registry.find(vidkit.Sampler, "first")(count=3).count == 3
    (failure,) = registry.failures
    assert failure.package == "a_broken"
    assert cause in failure.error
    with pytest.raises(OptionError, match="a_broken failed to load"):
        registry.find(vidkit.Sampler, "other")


def test_two_components_with_one_name_name_both_packages(registry_of):
    with pytest.raises(PluginError, match="one_package and two_package"):
        registry_of(one_package=SAMPLER, two_package=SAMPLER).find(vidkit.Sampler, "first")


def test_an_unavailable_component_says_why(registry_of):
    reason = 'count: int = 2\n    unavailable = classmethod(lambda cls: "install a GPU")'
    registry = registry_of(needy=SAMPLER.replace("count: int = 2", reason))
    with pytest.raises(UnavailableError, match="install a GPU"):
        registry.find(vidkit.Sampler, "first")


def test_running_a_cell_again_replaces_its_component_but_not_a_plugins(registry_of):
    def defined_as(label):
        class Mine(vidkit.Sampler):
            name = label

            def indices(self, info, rng):
                return np.zeros((1, 1), int)

        return Mine

    registry = registry_of(sound=SAMPLER)
    registry.add(defined_as("mine"))
    registry.add(again := defined_as("mine"))
    assert registry.find(vidkit.Sampler, "mine") is again
    with pytest.raises(PluginError, match="sound already provides"):
        registry.add(defined_as("first"))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pyaf", {}, "no decoder named 'pyaf'. Did you mean 'pyav'"),
        ("pyav", {"thread": 1}, "no option 'thread'. Did you mean 'threads'"),
        ("pyav", {"threads": -1}, "threads=-1 is not allowed.*greater than or equal to 0"),
    ],
)
def test_mistakes_name_the_value_and_the_remedy(name, options, message):
    with pytest.raises(OptionError, match=message):
        vidkit.decoder(name, **options)


def test_importing_and_listing_load_nothing_heavy():
    program = """
import sys, vidkit.host.registry
registry = vidkit.host.registry.installed()
assert not registry.failures, registry.failures
assert len([each.unavailable() for each in registry.registrations]) > 10
heavy = {"av", "cv2", "decord", "numba", "torch", "cupy", "ipywidgets"} & set(sys.modules)
assert not heavy, heavy
assert vidkit.testing.write_video
assert "training" not in dir(vidkit)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_public_name_exists():
    assert all(getattr(vidkit, name) for name in vidkit.__all__)
