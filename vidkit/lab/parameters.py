"""Reading a notebook's variables as the parameters that a person meant."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from vidkit.errors import OptionError
from vidkit.lab.unattended import assignments

_INJECTED_HEADING = "# Parameters\n"


def as_typed(name: str, value: Any) -> Any:
    """Undo `papermill -p`, which turns a path such as `007` or `1.10` into a number."""
    if not isinstance(value, int | float):
        return value
    spellings = [each.name for each in Path().iterdir() if _reads_as(each.name, value)]
    if len(spellings) > 1:
        raise OptionError(
            f"{name}={value} may stand for {' or '.join(sorted(spellings))}. "
            f"Pass it with papermill's -r, which keeps text as it is.",
            option=name,
        )
    return spellings[0] if spellings else str(value)


def _reads_as(text: str, number: float) -> bool:
    for kind in (int, float):
        with suppress(ValueError):
            return repr(kind(text)) == repr(number)
    return False


def reject_misspelt(variables: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a near miss among the parameters that papermill injected, as it only warns."""
    cells = variables.get("In", [])
    injected = [cell for cell in cells if cell.startswith(_INJECTED_HEADING)]
    others = "\n".join(cell for cell in cells if cell not in injected)
    for name in assignments(injected[-1]) if injected else ():
        ours = name in known or f"\n{name} =" in others
        if not ours and (close := get_close_matches(name, known, n=1, cutoff=0.75)):
            raise OptionError(f"There is no parameter {name!r}. Did you mean {close[0]!r}?")
