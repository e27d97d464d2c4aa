"""vidkit works when installed outside the checkout, without torch."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.material import ROOT

LEFT_OUT = ("torch", "vidkit", "_vidkit", "_editable", "decord", "onnx", "dask", "distributed")


def run(*words, **keywords):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.run([str(word) for word in words], check=True, env=environment, **keywords)


def environment_without_extras(folder):
    """A new environment that borrows this one's libraries, to save installing them again."""
    venv.create(folder, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if not each.name.startswith((*LEFT_OUT, "__pycache__")):
            (libraries / each.name).symlink_to(each)
    (folder / "share").symlink_to(Path(sys.prefix, "share"))
    return folder / "bin"


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_run_clips_after_installing(tmp_path, route):
    programs = environment_without_extras(tmp_path / "environment")
    pip = (programs / "python", "-m", "pip", "--quiet")
    if route == "wheel":
        # The other route shows that pip can fetch what the build needs.
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("vidkit_lab-*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(*pip, "install", "--no-deps", package)

    check = "import importlib.util as u, sys, vidkit; assert not u.find_spec('torch')\n"
    check += "assert vidkit.__file__.startswith(sys.prefix)"
    run(programs / "python", "-c", check, cwd=tmp_path)
    words = programs / "vidkit", "run", "clips", "-p", "output_dir", "made"
    # Unlike a forked command and kernel, these would show what a library says on import.
    assert run(*words, cwd=tmp_path, stderr=subprocess.PIPE, text=True).stderr == ""
    (saved,) = (tmp_path / "made").rglob("*.npz")
    assert np.load(saved)["data"].shape[1:] == (3, 16, 112, 112)
