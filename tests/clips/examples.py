"""Running the examples on a page of the manual."""

import re

from tests.material import ROOT


def run_examples(page):
    """Run the page's Python blocks in order, and return the names that they define."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(block, names)
    return names
