"""The notebooks, one for each job: finding them, copying them and opening them in JupyterLab."""

import os
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from vidkit.errors import OptionError, suggest
from vidkit.files import Source, whole
from vidkit.host.flags import default_value, flags_of
from vidkit.host.job import Job
from vidkit.host.registry import installed

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
IN_CHECKOUT = not (_PACKAGE / "notebooks").is_dir()
FOLDER = (_PACKAGE.parent if IN_CHECKOUT else _PACKAGE) / "notebooks"


_PLAIN_CELLS = (
    "from vidkit.widgets import JobPanel\n\n"
    "panel = JobPanel.of({name!r}).from_parameters(globals())\npanel",
    "settings = panel.settings\nresult = panel.run()\nresult",
    'print(settings.record(result))\nprint("Saved:", *settings.save(result) or ["nothing"])',
)


def find_notebook(notebook: Source, scratch: Path = Path()) -> Path:
    """The notebook at that path, or else that of the job of that name, made in `scratch`."""
    path = Path(notebook)
    if path.suffix == ".ipynb" and path.is_file():
        return path.absolute()
    name, jobs = str(notebook).removesuffix(".ipynb"), installed().names(Job)
    shipped = {each.stem: each for each in FOLDER.glob("*.ipynb")}
    if name not in (*shipped, *jobs):
        raise OptionError(
            f"{notebook} is neither an .ipynb file nor one of vidkit's notebooks. "
            f"{suggest(path.stem, {*shipped, *jobs})}"
        )
    return shipped.get(name) or _plain_notebook(name, scratch / f"{name}.ipynb")


def copy_notebooks(folder: Path) -> None:
    """Put the notebooks in `folder`, leaving alone any that are already there."""
    usable = [each.component.name for each in installed().of_kind(Job) if not each.unavailable()]
    for name in {*usable, *(each.stem for each in FOLDER.glob("*.ipynb"))}:
        if not (target := folder / f"{name}.ipynb").exists():
            with whole(target) as scratch:
                scratch.write_bytes(find_notebook(name, scratch.parent).read_bytes())


def _plain_notebook(name: str, path: Path) -> Path:
    from nbformat import v4, write

    job = installed().find(Job, name)
    values: dict[str, object] = {"source": None, "output_dir": f"out/{name}"}
    values |= {f.setting: default_value(job, f, name) for f in flags_of(job) if not f.option}
    values |= {f"{setting}_options": {} for setting in job.component_fields()}
    values |= dict.fromkeys(("root", "layout", "columns", "workers")) | {"overwrite": False}
    lines = (f"{key} = {None if value is ... else value!r}" for key, value in values.items())
    cells = [
        v4.new_markdown_cell(f"# {name}\n\n{job.__doc__ or ''}"),
        v4.new_code_cell("\n".join(lines), metadata={"tags": ["parameters"]}),
        *(v4.new_code_cell(code.format(name=name)) for code in _PLAIN_CELLS),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def notebook_folder(folder: Path | None = None) -> Path:
    """The folder to work in, with the notebooks in it."""
    if folder is None:
        folder = FOLDER if IN_CHECKOUT else Path("vidkit-notebooks")
    try:
        copy_notebooks(folder)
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
        "--ServerApp.jpserver_extensions=vidkit.review.server=True",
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
