"""Keeping passwords and signed query strings out of an executed notebook."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vidkit.errors import VidkitWarning
from vidkit.files import whole
from vidkit.sources.places.urls import secrets_in, without_secrets

LEFT_OUT = "Passwords and query strings are left out of the URLs here. Put them back to run this."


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
