"""Generated material for a notebook that is given no source."""
