"""Running a notebook with papermill, more strictly than papermill does."""

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from vidkit.demo.material import DEMO_RESULTS
from vidkit.errors import OptionError, VidkitError, VidkitWarning, suggest
from vidkit.files import Source, existing_path, output_path, whole
from vidkit.host.typed_yaml import load_yaml
from vidkit.lab.shipped import find_notebook
from vidkit.runner.manifest import Manifest
from vidkit.sources.places.urls import secrets_in, without_secrets

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# As Python prints one, or as a batch's summary does.
_WARNING = re.compile(r"(?:VidkitWarning: |^  warning(?:: | (?=for )))(.+)", re.MULTILINE)
_PATHS = ("source", "output_dir")
# papermill would give a finished cell's output 4 s to arrive, which a busy machine can exceed.
_SILENT_SECONDS = 300

LEFT_OUT = "Passwords and query strings are left out of the URLs here. Put them back to run this."


class NotebookError(VidkitError):
    """A notebook cannot be read, or one of its cells failed."""


def run_notebook(
    notebook: Source,
    parameters: Mapping[str, Any] | None = None,
    *,
    parameters_file: Path | None = None,
    executed: Path | None = None,
    html: bool = False,
) -> list[Path]:
    """Run a notebook in this Python; return the executed copy's path, then the report's.

    `parameters` may be text as typed on a command line, and win over `parameters_file`.
    """
    with TemporaryDirectory() as scratch:
        path = find_notebook(notebook, Path(scratch))
        given = read_parameters(parameters_file) if parameters_file else {}
        given |= {name: _typed(name, value) for name, value in (parameters or {}).items()}
        return _run(path, given, executed, html=html)


def _run(path: Path, given: dict[str, Any], executed: Path | None, *, html: bool) -> list[Path]:
    declared = declared_parameters(path)
    for name in given:
        if name not in declared:
            message = f"{path.name} has no parameter {name!r}. {suggest(name, declared)}"
            raise OptionError(message, option=name)
        if not _is_utf8(given[name]):
            raise OptionError(
                f"{name}={without_secrets(given[name])!r} is not UTF-8, so a notebook cannot hold "
                "it. Rename the file, or use the job's own command.",
                option=name,
            )

    folder = output_path(str((declared | given).get("output_dir") or "."))
    if not (declared | given).get("source", True) and Manifest(folder).header():
        folder /= DEMO_RESULTS  # The notebook of a real run may be there.
    executed = executed or folder / f"{path.stem}-executed.ipynb"
    if executed.resolve() == path.resolve():
        raise OptionError(f"{executed} is the notebook itself. Name another file for the result.")
    try:
        executed.parent.mkdir(parents=True, exist_ok=True)
        with kept_secret(executed, given) as target:
            failure = _execute(path, target, given)
    except OSError as error:
        raise OptionError(f"{executed} cannot be written: {error.strerror}.") from error
    _repeat_warnings(executed)
    written = [executed, _write_report(executed)] if html else [executed]
    if failure:
        for secret in secrets_in(given):
            failure = failure.replace(secret, "")
        raise NotebookError(f"{path.name} failed: {failure}\nWhat ran is kept in {executed}.")
    return written


def _repeat_warnings(executed: Path) -> None:
    """Give the caller the warnings that the cells printed, as the job's own command would."""
    cells = json.loads(executed.read_bytes())["cells"] if executed.exists() else ()
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    texts = ("".join(e.get("text") or e.get("data", {}).get("text/plain", "")) for e in outputs)
    for message in dict.fromkeys(_WARNING.findall("\n".join(texts))):
        warnings.warn(message, VidkitWarning, stacklevel=4)


def declared_parameters(path: Path) -> dict[str, Any]:
    """The names that the `parameters` cell assigns, with their values where those are literals.

    papermill's own inspection misses some annotations, and any line with a second `=`.
    """
    import nbformat
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        cells = nbformat.read(path, as_version=4).cells
        tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ())]
        return assignments(TransformerManager().transform_cell("\n".join(tagged)))
    except (ValueError, AttributeError, SyntaxError, nbformat.ValidationError) as error:
        raise NotebookError(f"{path} cannot be read as a notebook: {error}") from error


def assignments(code: str) -> dict[str, Any]:
    """The names that `code` assigns, with their values where those are literals."""
    found = {}
    for line in ast.parse(code).body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            for target in line.targets if isinstance(line, ast.Assign) else [line.target]:
                if isinstance(target, ast.Name):
                    found[target.id] = _literal(line.value)
    return found


def _is_utf8(value: Any) -> bool:
    return not isinstance(value, str) or value == value.encode(errors="replace").decode()


def _literal(code: str | ast.expr) -> Any:
    try:
        return ast.literal_eval(code)
    except (ValueError, TypeError, SyntaxError):
        return None


def _typed(name: str, value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if not isinstance(value, str) or name in _PATHS:
        return value
    # Text stays text unless it can be spelt again from the value, so `007` does not become 7.
    literal = _literal(value)
    return literal if repr(literal) == value else value


def read_parameters(path: Path) -> dict[str, Any]:
    try:
        content = existing_path(path).read_bytes()
    except OSError as error:
        raise OptionError(f"{path} cannot be read: {error.strerror}.") from error
    # It looks like any other space, so no message about the syntax would help.
    hint = " It has no-break spaces; replace them." if "\xa0".encode() in content else ""
    try:
        parameters = load_yaml(content, text_keys=_PATHS)
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise OptionError(f"{path}{where} is not YAML: {error.problem}.{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise OptionError(f"{path} cannot be read as YAML: {error}") from error
    if parameters is None:
        raise OptionError(f"{path} is empty. Give it lines like `source: clip.mp4`.")
    if not isinstance(parameters, dict):
        raise OptionError(f"{path} must hold lines like `source: clip.mp4`.{hint}")
    return {str(name): value for name, value in parameters.items()}


def _execute(path: Path, executed: Path, parameters: dict[str, Any], tries: int = 3) -> str | None:
    """Run the notebook, and return why it failed, if it did."""
    import papermill
    from nbclient.exceptions import CellTimeoutError, DeadKernelError

    from vidkit.lab.kernel import ThisPythonKernel

    try:
        papermill.execute_notebook(
            _not_a_template(path),
            _not_a_template(executed),
            parameters,
            kernel_name="python3",
            kernel_manager_class=ThisPythonKernel,
            progress_bar=sys.stderr.isatty(),
            store_widget_state=False,
            start_timeout=_SILENT_SECONDS,
            iopub_timeout=_SILENT_SECONDS,
        )
    except papermill.PapermillExecutionError as error:
        return f"{error.ename}: {error.evalue}"
    except DeadKernelError:
        return "its kernel died, as it does when memory runs out."
    except CellTimeoutError:
        return f"its kernel did not answer for {_SILENT_SECONDS} s."
    except RuntimeError as error:
        if "Kernel died before replying" not in str(error):
            raise
        # No cell has run. Another program can take a port between its choice and the kernel's use.
        if tries > 1:
            return _execute(path, executed, parameters, tries - 1)
        return "its kernel did not start."
    return None


def _not_a_template(path: Path) -> str:
    # papermill fills in `{name}` in the paths that it is given.
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


def _write_report(executed: Path) -> Path:
    """One HTML file with the text and pictures, which loads nothing from the network."""
    import nbformat
    from nbconvert import HTMLExporter

    notebook = nbformat.read(executed, as_version=4)
    notebook.cells = [c for c in notebook.cells if "interactive" not in c.metadata.get("tags", [])]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if _WIDGET_VIEW not in out.get("data", {})]
    exporter = HTMLExporter(
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        require_js_url="",
        mathjax_url="",
        mermaid_js_url="",
    )
    page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": executed.stem}})
    report = executed.with_suffix(".html")
    with whole(report) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return report


@contextmanager
def kept_secret(executed: Path, parameters: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the path for papermill to write to. What it writes there ends up in `executed`."""
    if not (secrets := secrets_in(dict(parameters))):
        yield executed
        return
    warnings.warn(f"{executed.name}: {LEFT_OUT}", VidkitWarning, stacklevel=3)
    with TemporaryDirectory() as private:
        raw = Path(private, executed.name)
        try:
            yield raw
        finally:
            if raw.exists():
                _write_without(secrets, raw, executed, without_secrets(dict(parameters)))


def _write_without(secrets: list[str], raw: Path, executed: Path, shown: dict[str, Any]) -> None:
    import nbformat
    from papermill.translators import PythonTranslator

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cleaned(each) for name, each in value.items()}
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        for secret in secrets if isinstance(value, str) else ():
            value = value.replace(secret, "")
        return value

    notebook = nbformat.from_dict(cleaned(nbformat.read(raw, as_version=4)))
    notebook.metadata.papermill.update(parameters=shown, output_path=str(executed))
    for position, cell in enumerate(notebook.cells):
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = PythonTranslator.codify(shown)
            notebook.cells.insert(position + 1, nbformat.v4.new_markdown_cell(LEFT_OUT))
            break
    with whole(executed) as scratch:
        nbformat.write(notebook, scratch)
