"""The manual names everything that the code offers."""

import re
import runpy

import pytest

import vidkit
from tests.manual.pages import page
from tests.material import ROOT
from vidkit.host import hookspecs
from vidkit.host.components import Component
from vidkit.host.registry import KINDS

# Plugins neither define nor call these.
THE_HOSTS_OWN = {"kind", "component_fields", "tuned_options", "parameters", "from_parameters"}


def test_every_hook_is_in_the_guide():
    declared = {name for name, each in vars(hookspecs).items() if hasattr(each, "vidkit_spec")}
    documented = re.findall(r"^\| `(vidkit_\w+)` \| `vidkit\.(\w+)`", page("plugins.md"), re.M)
    assert dict(documented) == dict(KINDS.values())
    assert all(f"`{hook}" in page("plugins.md") for hook in declared)


@pytest.mark.parametrize(
    "base", [*(each.base for each in KINDS.values()), "Reader", "BackgroundModel", "RunningModel"]
)
def test_every_method_for_plugins_is_in_the_guide(base):
    public = {name for name in vars(getattr(vidkit, base)) if not name.startswith("_")} - set(
        dir(Component)
    )
    assert not {name for name in public - THE_HOSTS_OWN if f"`{name}" not in page("plugins.md")}


def test_every_public_name_is_in_the_api_reference():
    assert not set(vidkit.__all__) - set(re.findall(r"vidkit\.(\w+)", page("api.md")))


def test_the_reference_of_options_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]
    assert page("reference.md") == reference(), "Run: python docs/make_reference.py"
