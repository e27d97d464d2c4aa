"""The notebooks that come with vidkit."""

import shutil
from pathlib import Path

from vidkit.errors import OptionError
from vidkit.files import Source, whole
from vidkit.host.job import JOBS
from vidkit.host.options import suggest

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
IN_CHECKOUT = not (_PACKAGE / "notebooks").is_dir()
FOLDER = (_PACKAGE.parent if IN_CHECKOUT else _PACKAGE) / "notebooks"


def find_notebook(notebook: Source) -> Path:
    """The notebook at that path, or else the shipped one of that name."""
    path = Path(notebook)
    if path.suffix == ".ipynb" and path.is_file():
        return path.absolute()
    name = str(notebook).removesuffix(".ipynb")
    if name not in JOBS:
        raise OptionError(
            f"{notebook} is neither an .ipynb file nor one of vidkit's notebooks. "
            f"{suggest(path.stem, JOBS)}"
        )
    return FOLDER / f"{name}.ipynb"


def copy_notebooks(folder: Path) -> None:
    """Put the shipped notebooks in `folder`, leaving alone any that are already there."""
    for name in JOBS:
        target = folder / f"{name}.ipynb"
        if not target.exists():
            with whole(target) as scratch:
                shutil.copyfile(FOLDER / target.name, scratch)
