"""`python -m vidkit` is the `vidkit` command."""

from vidkit.cli import main

main()
