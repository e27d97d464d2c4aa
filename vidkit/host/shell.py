"""Quoting a command for this system's shell."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress

import yaml

_BARE = re.compile(r"[\w+=:./\\-]+")
_EXPANDED_BY_POWERSHELL = re.compile(r"[`\u201c-\u201e]|\$(?=[\w({?^$:])")


def shell_line(words: Sequence[str]) -> str:
    """On Windows, for PowerShell and cmd alike; where they differ, as over `$x`, for PowerShell."""
    if sys.platform != "win32":
        return shlex.join(words)
    line = " ".join(map(_for_windows, words))
    return f"& {line}" if line.startswith('"') else line


def _for_windows(word: str) -> str:
    if '"' in word:
        # The two shells escape a double quote differently. Flags take YAML, which needs none.
        with suppress(ValueError):
            if isinstance(value := json.loads(word), list | dict):
                flow = {"default_flow_style": True, "allow_unicode": True, "width": sys.maxsize}
                word = yaml.safe_dump(value, sort_keys=False, **flow).strip()  # type: ignore[call-overload]
    if _BARE.fullmatch(word):
        return word
    # Backslashes before a quote are halved when the program splits its command line.
    word = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return '"' + _EXPANDED_BY_POWERSHELL.sub(r"`\g<0>", word) + '"'
