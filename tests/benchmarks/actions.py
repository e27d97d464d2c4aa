"""The accuracy of docs/actions.md on the Weizmann actions, by that page's own code.

    python -m tests.benchmarks.actions WEIZMANN_FOLDER

The features are kept in ./features, so a second run embeds nothing. The target is 0.80.
"""

import sys

import vidkit
from tests.manual.pages import run_page

if __name__ == "__main__":
    job = {"name": "embed", "model": "timm/resnet18.a1_in1k", "fps": 5}
    vidkit.run_batch(job, sys.argv[1], "features").raise_if_failed()
    sys.exit(int(run_page("actions.md")["accuracy"] < 0.8))
