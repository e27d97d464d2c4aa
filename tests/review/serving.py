"""`vidkit review` on loopback, and Chromium to show its page."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.workbench.browser import _LOOPBACK_ONLY, CHROMIUM, PATIENCE_MS


class Server:
    def __init__(self, url, process):
        self.url, self.process = url, process
        self.address, _, token = url.partition("?token=")
        self.headers = {"Authorization": f"token {token}"}
        self.page = None

    def get(self, what="", **asked):
        address = f"{self.address}/{what}".rstrip("/")
        return requests.get(address, {"page": self.page} | asked, headers=self.headers, timeout=120)

    def lists(self):
        """Load the page. By each list's name, returns its rows' ids."""
        server, data = map(
            json.loads, re.findall(r"const [A-Z]+ = ([\[{]\"?.*);", self.get().text)[:2]
        )
        self.page = server["page"]
        return {each["name"]: [row[0] for row in each["rows"]] for each in data}

    def decide(self, row, decision, label=""):
        data = {"page": self.page, "row": row, "decision": decision, "label": label}
        return requests.post(f"{self.address}/decisions", data, headers=self.headers, timeout=120)


@contextmanager
def review(source, *options):
    command = [Path(sys.executable).with_name("vidkit"), "review", source, *options]
    with tempfile.TemporaryDirectory() as home:
        names = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "TMPDIR")
        process = subprocess.Popen(
            [*command, "--no-browser", "--port=0"],
            env=os.environ | dict.fromkeys(names, home),
            stdout=subprocess.PIPE,
            text=True,
        )
        with process:
            try:
                yield Server(process.stdout.readline().split()[-1], process)
            finally:
                process.terminate()


@contextmanager
def browser():
    if CHROMIUM is None:
        required = os.environ.get("VIDKIT_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("browser tests need `chromium` on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=_LOOPBACK_ONLY)
        yield chromium
        chromium.close()
