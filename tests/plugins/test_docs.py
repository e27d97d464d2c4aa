import os
import re
import runpy

import pytest

import vidkit
from tests.features.records import pickled, youtube8m_record
from tests.material import ROOT
from tests.plugins.pages import code_blocks, page, run_python, run_script
from vidkit.host import hookspecs
from vidkit.host.components import Component
from vidkit.host.registry import HOOKS
from vidkit.testing import demo_features, numbered_video


def test_the_guides_code_runs(tmp_path):
    code = "\n".join(code_blocks("plugins.md"))
    assert "frames 57 to 59" in run_script(code + "print(clips)", tmp_path)


def test_the_guides_package_is_found(tmp_path):
    sampler, _, hook, *_ = code_blocks("plugins.md")
    (tmp_path / "vidkit_ending.py").write_text(sampler.replace("@vidkit.register", "") + hook)
    (entry_point,) = code_blocks("plugins.md", "toml")
    metadata = tmp_path / "vidkit_ending-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: vidkit-ending\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(re.sub(r'project.entry-points.|"', "", entry_point))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    listed = run_python(["-m", "vidkit", "plugins"], tmp_path, environment)
    assert re.search(r"ending +vidkit-ending +One clip", listed)


def test_every_hook_is_in_the_guide():
    declared = {name for name, each in vars(hookspecs).items() if hasattr(each, "vidkit_spec")}
    documented = re.findall(r"^\| `(vidkit_\w+)` \| `vidkit\.(\w+)`", page("plugins.md"), re.M)
    assert dict(documented) == {hook: HOOKS[hook].__name__ for hook in declared}


@pytest.mark.parametrize(
    "base", [*HOOKS.values(), vidkit.Reader, vidkit.BackgroundModel, vidkit.RunningModel]
)
def test_every_method_for_plugins_is_in_the_guide(base):
    public = {name for name in vars(base) if not name.startswith("_")} - set(dir(Component))
    assert not {name for name in public - {"kind"} if f"`{name}" not in page("plugins.md")}


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]
    assert page("reference.md") == reference(), "Run: python docs/make_reference.py"


def test_the_features_pages_code_runs(tmp_path):
    pytest.importorskip("torch")
    demo_features(tmp_path).rename(tmp_path / "shard.pkl")
    pickled(tmp_path / "record.pkl", youtube8m_record())
    code = "\n".join(code_blocks("features.md"))
    assert "(512, 1024)" in run_script(code + "print(record['rgb_data'].shape)", tmp_path)


def test_the_migration_pages_code_runs(tmp_path):
    pytest.importorskip("torch")
    numbered_video(tmp_path / "video.mp4", 150)
    pickled(tmp_path / "record.pkl", youtube8m_record())
    code = "\n".join(code_blocks("migration.md"))
    assert "[4, 3, 16, 112, 112]" in run_script(code + "print(batch.shape)", tmp_path)
