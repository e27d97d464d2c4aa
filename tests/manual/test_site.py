"""The built manual, opened from disk with no network."""

import os
import shutil

import pytest

from tests.material import ROOT
from tests.workbench.browser import CHROMIUM, PATIENCE_MS

PAGE = """\
# Sample

Only this page has an aardvark.

```sh
# Either of these.
make demo   # a comment
vidkit motion "take #2.mp4" \\
  --out review
```

```console
$ vidkit audit data && echo '<done>'
5 files: 3 ok.
$ vidkit plugins
```

```pycon
>>> for number in (1, 2):
...     print(number)
1
2
>>> len("abc")
3
```

```text
Output has no button.
```
"""
COPIED = [
    "make demo",
    'vidkit motion "take #2.mp4" --out review',
    "vidkit audit data && echo '<done>'",
    "vidkit plugins",
    'for number in (1, 2):\n    print(number)\nlen("abc")',
]


@pytest.fixture
def site(tmp_path):
    """The real configuration, assets and home page, with one other page to keep it quick."""
    build = pytest.importorskip("mkdocs.commands.build").build
    from mkdocs.config import load_config

    shutil.copytree(ROOT / "docs/assets", tmp_path / "docs/assets")
    (tmp_path / "docs/sample.md").write_text(PAGE)
    folders = {name: str(tmp_path / name.removesuffix("_dir")) for name in ("docs_dir", "site_dir")}
    build(load_config(str(ROOT / "mkdocs.yml"), nav=["sample.md"], strict=False, **folders))
    return tmp_path / "site"


def test_search_links_and_copy_buttons_work_from_disk(site):
    if CHROMIUM is None:
        required = os.environ.get("VIDKIT_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("browser tests need `chromium` on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        no_network = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=no_network)
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(PATIENCE_MS)
        requested = []
        page.on("request", lambda request: requested.append(request.url))

        page.goto((site / "index.html").as_uri())
        page.get_by_role("textbox", name="Search").press_sequentially("aardvark")
        page.locator(".md-search-result__link").first.click()
        page.wait_for_url("**/sample.html*")

        buttons = page.get_by_title("Copy to clipboard")
        buttons.nth(len(COPIED) - 1).wait_for()
        copied = []
        for button in buttons.all():
            button.click()
            copied.append(page.evaluate("navigator.clipboard.readText()"))
        browser.close()
    assert copied == COPIED
    assert not [url for url in requested if not url.startswith(("file:", "data:"))]
