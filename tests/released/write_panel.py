"""Store what a panel keeps, for later versions to open: `python write_panel.py FOLDER`.

Run it as write.py is run.
"""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import IPython.core.getipython

REQUEST = {
    "header": {"msg_id": "1"},
    "metadata": {"cellId": "first"},
    "content": {"code": "panel", "allow_stdin": True},
}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.environ["JPY_SESSION_NAME"] = "mine.ipynb"
    shell = SimpleNamespace(kernel=SimpleNamespace(get_parent=lambda: REQUEST))
    IPython.core.getipython.get_ipython = lambda: shell
    from vidkit.widgets import FeaturesPanel

    with FeaturesPanel("a.pkl", output_dir="/out") as panel:
        edits = {"source": "b.pkl", "loader": "youtube8m", "loader.max_len": 300}
        for name, value in edits.items():
            panel.controls[name].input.value = value
    # git is often told to ignore the folder that Jupyter uses.
    Path(".ipynb_checkpoints").rename("panel")
