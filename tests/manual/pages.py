"""The pages of the manual, and running them as a reader would."""

import os
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

from tests.interpreter import run_python
from tests.material import ROOT

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# (\w+\.(?:py|toml))\n")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def run_page(name):
    """Follow a page in the working folder, and return the names that its Python defines.

    A block that opens with a file's name is saved as that file, other `python` blocks run here,
    and each `$` line of a `console` block runs in a process of its own.
    """
    # A real module, so that the page's classes pickle.
    module = sys.modules["page"] = ModuleType("page")
    names = vars(module)
    for language, code in _BLOCK.findall(page(name)):
        if file := _FILE_NAME.match(code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, name, "exec"), names)
        elif language == "console":
            for command in re.findall(r"^\$ (.*)", code, re.MULTILINE):
                print(_run(command))
    return names


def _run(command):
    # What a page installs goes into the working folder, and nothing is downloaded.
    packages = str(Path("site-packages").absolute())
    environment = os.environ | {
        "PIP_TARGET": packages,
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted.
        "PYTHONPATH": os.pathsep.join(filter(None, [packages, os.environ.get("PYTHONPATH")])),
    }
    return run_python(["-m", *shlex.split(command)], ".", environment)
