"""One result over all the sources of a run: two tables and a page."""
