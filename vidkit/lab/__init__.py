"""The notebooks: finding them, opening them in JupyterLab, and running them unattended."""

from vidkit.lab.shipped import start_lab
from vidkit.lab.unattended import run_notebook

__all__ = ["run_notebook", "start_lab"]
