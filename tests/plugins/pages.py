"""The pages of the manual, and the code in them."""

import re
import subprocess
import sys

from tests.material import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def code_blocks(name, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def run_python(arguments, folder, environment=None):
    """The output of a fresh interpreter, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(code, folder, environment=None):
    (folder / "script.py").write_text(code, encoding="utf-8")
    return run_python(["script.py"], folder, environment)
