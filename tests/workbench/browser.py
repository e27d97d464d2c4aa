"""Real JupyterLab, served by `vidkit lab` on loopback and driven in headless Chromium."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 60_000

_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_SERVER = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
    "--LanguageServerManager.autodetect=False",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


def foreign_kernel(folder):
    """A Jupyter data folder whose `python3` kernel cannot start, for JUPYTER_PATH."""
    kernel = folder / "kernels" / "python3"
    kernel.mkdir(parents=True)
    spec = {"argv": ["false"], "display_name": "Another Python", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    return str(folder)


@contextmanager
def serve(home):
    """Yield the address and token of a lab on `home/notebooks`, with all its state in `home`."""
    for plugin, values in _SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    environment = os.environ | {
        "JUPYTER_PATH": foreign_kernel(home / "foreign"),
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "PATH": os.defpath,  # As where the environment was never activated.
        "IPYTHONDIR": str(home / "ipython"),
    }
    vidkit = Path(sys.executable).with_name("vidkit")
    command = [vidkit, "lab", "--folder", home / "notebooks", *_SERVER]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        written = ""
        while not written.endswith("}"):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
            written = "".join(each.read_text() for each in home.glob("runtime/jpserver-*.json"))
        about = json.loads(written)
        yield f"http://127.0.0.1:{about['port']}", about["token"]
    finally:
        server.terminate()
        server.wait()


@contextmanager
def open_lab(home):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with serve(home) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_LOOPBACK_ONLY)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{address}/?token={token}")
        page.wait_for_selector(".jp-Notebook:visible")
        yield Lab(page, home / "notebooks")
        browser.close()


class Lab:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.panel = None

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def run(self, name):
        """Open a notebook and run all of it, as its first lines tell a person to."""
        self.command("docmanager:open", path=f"{name}.ipynb")
        self.panel = self.page.locator(f".vk-panel.vk-{name}")
        self._await_kernel(name)
        self._run_all()

    def restart_and_run(self, name):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.run(name)

    def reload(self):
        self.page.reload()
        self.page.wait_for_selector(".jp-Notebook:visible")

    def _await_kernel(self, name):
        self.page.wait_for_function(
            """name => {
                const context = jupyterapp.shell.currentWidget?.sessionContext;
                return context?.path === name && context.session?.kernel?.status === "idle";
            }""",
            arg=f"{name}.ipynb",
        )

    def _run_all(self):
        self.command("notebook:run-all-cells")
        try:
            self.panel.scroll_into_view_if_needed()
        except Exception as error:
            outputs = self.page.locator(".jp-OutputArea-output:visible").all_inner_texts()
            error.add_note(f"The notebook shows: {outputs}")
            raise

    def rerun_from(self, code):
        self.page.locator(".jp-InputArea-editor", has_text=code).click()
        self.command("notebook:run-all-below")

    def button(self, name):
        return self.panel.get_by_role("button", name=re.compile(rf"\b{name}$")).first

    def in_view_together(self, *elements):
        """Whether the notebook can be scrolled to show the whole of all of them."""
        areas = [each.bounding_box() for each in elements]
        height = max(a["y"] + a["height"] for a in areas) - min(a["y"] for a in areas)
        window = self.page.locator(".jp-WindowedPanel-outer:visible").bounding_box()
        right = max(area["x"] + area["width"] for area in areas)
        return height <= window["height"] and right <= window["x"] + window["width"]

    def in_terminal(self, line):
        """Type a line into a new terminal of JupyterLab's, and return its exit status."""
        self.command("terminal:create-new")
        self.page.wait_for_function("() => jupyterapp.shell.currentWidget?.content.session")
        script = """line => jupyterapp.shell.currentWidget.content.session.send(
            {type: "stdin", content: [line]})"""
        status = self.folder / "status"
        self.page.evaluate(script, f"{line}; echo $? > {shlex.quote(str(status))}\r")
        while not (status.exists() and status.read_text()):
            self.page.wait_for_timeout(100)
        return int(status.read_text())

    def control(self, name):
        label = self.page.locator(".vk-label").get_by_text(name, exact=True)
        return self.panel.locator(".vk-control > .vk-row").filter(has=label).locator("..")

    def type(self, name, text):
        box = self.control(name).locator("> .vk-row input").first
        box.fill(text)
        box.press("Enter")

    def figure(self, caption):
        named = self.page.locator(".vk-caption", has_text=caption)
        return self.panel.locator(".vk-figure").filter(has=named).first.locator("img")

    def place(self, element, x, y):
        """The point on the page at those shares of an element's width and height."""
        element.scroll_into_view_if_needed()
        area = element.bounding_box()
        return area["x"] + x * area["width"], area["y"] + y * area["height"]

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=12)
        self.page.mouse.up()

    @contextmanager
    def changing(self, image):
        """Wait for a picture to be there, and then for what the block does to replace it."""
        from playwright.sync_api import expect

        expect(image).to_be_visible()
        before = image.get_attribute("src")
        yield
        # The address is that of a blob, which is made anew only when the bytes differ.
        expect(image).not_to_have_attribute("src", before)
        expect(image).not_to_have_js_property("naturalWidth", 0)
