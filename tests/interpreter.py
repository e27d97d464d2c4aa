"""Running Python in a fresh interpreter."""

import subprocess
import sys


def run_python(arguments, folder, environment=None):
    """The output of a fresh interpreter, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(code, folder, environment=None):
    (folder / "script.py").write_text(code, encoding="utf-8")
    return run_python(["script.py"], folder, environment)
