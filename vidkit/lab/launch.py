"""Opening the notebooks in JupyterLab."""

import os
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from vidkit.errors import OptionError
from vidkit.lab import shipped


def notebook_folder(folder: Path | None = None) -> Path:
    """The folder to work in, with the notebooks in it."""
    if folder is None:
        folder = shipped.FOLDER if shipped.IN_CHECKOUT else Path("vidkit-notebooks")
    try:
        shipped.copy_notebooks(folder)
    except OSError as error:
        raise OptionError(
            f"The notebooks cannot be copied to {folder}: {error.strerror}. Name another folder."
        ) from error
    return folder.absolute()


def start_lab(folder: Path | None = None, jupyter_arguments: Sequence[str] = ()) -> int:
    """Serve JupyterLab from this process until it is stopped, and return its exit status."""
    from jupyterlab.labapp import LabApp

    defaults = [
        f"--ServerApp.root_dir={notebook_folder(folder)}",
        "--ServerApp.kernel_spec_manager_class=vidkit.lab.kernel.ThisPythonSpecs",
        "--LabApp.default_url=/lab/tree/clips.ipynb",
    ]
    # So that JupyterLab's terminal finds `vidkit` and this environment's `pip`.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if os.name != "nt":
        # Unless told, Jupyter may start a login shell, whose profile sets PATH anew.
        shell = {"shell_command": [os.environ.get("SHELL") or "sh"]}
        defaults.append(f"--ServerApp.terminado_settings={shell!r}")
    LabApp.launch_instance([*defaults, *jupyter_arguments])  # type: ignore[no-untyped-call]
    return 0
