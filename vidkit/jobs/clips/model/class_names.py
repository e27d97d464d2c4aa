"""Files that name a model's classes."""

from pathlib import Path

from vidkit.errors import SourceError


def read_class_names(path: Path) -> list[str]:
    """One name to a line, in the order of the model's outputs."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise SourceError(f"{path.name} cannot be read as UTF-8 text: {error}") from error
    return [name for line in lines if (name := line.strip())]
