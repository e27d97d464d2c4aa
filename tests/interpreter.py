"""Running Python in a fresh interpreter."""

import subprocess
import sys


def finished(command, **options):
    """Run a command, and again if a kernel of plain papermill lost a port to another test."""
    for _ in range(3):
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if not (done.returncode and "ZMQError: Address already in use" in done.stderr):
            break
    return done


def run_python(arguments, folder, environment=None):
    """The output of a fresh interpreter, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = finished(command, cwd=folder, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(code, folder, environment=None):
    (folder / "script.py").write_text(code, encoding="utf-8")
    return run_python(["script.py"], folder, environment)
