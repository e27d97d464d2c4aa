"""Pictures of the panels on their demos: `python -m tests.workbench.screenshots FOLDER [NAME...]`.

docs/images has clips-light.png as clips-panel.png, and the top of motion-dark.png as
motion-panel.png.
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.jobs import JOBS
from tests.workbench.browser import open_lab

SETTLE_MS = 3000


def pose(lab, name):
    if name == "clips":
        lab.type("clips", "3")
        lab.panel.get_by_text("clip 1 of 3").wait_for()
        lab.page.mouse.click(*lab.place(lab.panel.locator(".vk-pointer"), 0.158, 0.5))
    if name == "motion":
        lab.panel.get_by_role("button", name="Watch").click()
        layer = lab.panel.locator(".vk-large .vk-pointer [data-tool=shape]")
        lab.drag(lab.place(layer, 0.02, 0.42), lab.place(layer, 0.98, 0.98))
        lab.panel.get_by_text("--watch").wait_for()
        lab.page.wait_for_timeout(SETTLE_MS)
        lab.panel.get_by_text("Motion: 3 events").wait_for()
        lab.panel.locator(".vk-bar select").select_option(index=2)
        lab.panel.locator(".vk-waiting").first.wait_for(state="detached")
    if name == "audit":
        lab.panel.locator(".widget-select select").last.select_option(index=3)


def main(folder, *names):
    with tempfile.TemporaryDirectory() as home, open_lab(Path(home)) as lab:
        lab.page.set_viewport_size({"width": 1280, "height": 1100})
        for name in names or JOBS:
            lab.run(name)
            pose(lab, name)
            for theme in ("Light", "Dark"):
                lab.command("apputils:change-theme", theme=f"JupyterLab {theme}")
                lab.page.wait_for_timeout(SETTLE_MS)
                path = Path(folder) / f"{name}-{theme.lower()}.png"
                lab.panel.locator(".vk-body").screenshot(path=path)  # The rest has local paths.
                Image.open(path).convert("RGB").quantize(
                    256, Image.Quantize.MAXCOVERAGE, kmeans=2
                ).save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
