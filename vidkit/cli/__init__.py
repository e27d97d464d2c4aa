"""The `vidkit` command."""

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    try:
        # Imported here, since Ctrl-C may come during start-up too.
        from vidkit.cli.application import run

        run(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        sys.exit(130)
