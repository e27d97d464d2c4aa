"""The shipped notebooks' cells, run in this process as a person or papermill would run them."""

import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from tests.material import ROOT
from tests.workbench.media import edit


@contextmanager
def in_a_cell(*, person=True, cell_id="first", notebook="mine"):
    """With the request that JupyterLab, or else papermill, sends to a kernel."""
    request = {
        "header": {"msg_id": uuid.uuid4().hex},
        "metadata": {"cellId": cell_id} if person else {},
        "content": {"code": "panel", "allow_stdin": person},
    }
    shell = SimpleNamespace(kernel=SimpleNamespace(get_parent=lambda: request))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vidkit.widgets.kernel.get_ipython", lambda: shell)
        patch.setenv("JPY_SESSION_NAME", str(Path(f"{notebook}.ipynb").absolute()))
        yield


class Notebook:
    """A fresh kernel, in which the parameters and the panel's cell have run."""

    def __init__(self, name, *, person=False, **parameters):
        cells = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4).cells
        self.code = [cell.source for cell in cells if cell.cell_type == "code"]
        self.variables = {}
        self.cell("output_dir =")
        self.variables |= {"output_dir": "out"} | parameters
        with in_a_cell(person=person):
            self.cell("from_parameters")
        self.panel = self.variables["panel"]
        self.panel._rest()  # The preview is not under test.
        self.panel.redraw = lambda *change: None

    def cell(self, holding):
        exec(next(code for code in self.code if holding in code), self.variables)

    def edit(self, **changes):
        for name, value in changes.items():
            edit(self.panel, name, value)
        return self

    def run_and_save(self, **changes):
        self.edit(**changes).cell("panel.run()")
        self.cell("settings.save")
        return self

    def run_the_rest(self):
        for code in self.code[2:]:
            exec(code, self.variables)
        return self

    def press(self, button="save", **changes):
        """Returns the error that the panel then shows."""
        self.edit(**changes)
        getattr(self.panel.saving, button).click()
        self.panel.wait()
        return self.panel.saving.error.text
