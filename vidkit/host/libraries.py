"""Optional libraries."""

from importlib.util import find_spec

from vidkit.errors import UnavailableError


def require(library: str, purpose: str) -> None:
    """Say what to install if `library` is missing, without importing it."""
    if find_spec(library) is None:
        raise UnavailableError(f"{purpose} needs {library}. Install it: pip install {library}")
