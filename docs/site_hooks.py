"""What the site has beyond the Markdown files. mkdocs.yml names this module."""

import inspect
import re
import runpy
from pathlib import Path

import griffe
from mkdocs.structure.files import File

import vidkit
from vidkit.host.registry import HOOKS, installed

DOCS = Path(__file__).parent


def on_files(files, config):
    """Make the README the home page."""
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))


def on_page_markdown(markdown, page, **_):
    """Add the options of the installed plugins to the reference."""
    if page.file.src_uri != "reference.md":
        return markdown
    packages = {each.package for base in HOOKS.values() for each in installed().of_kind(base)}
    return runpy.run_path(str(DOCS / "make_reference.py"))["reference"](packages)


class SettingsAsKeywords(griffe.Extension):
    """Show a job's function as `help` does, with each setting in place of `**settings`."""

    def on_function_instance(self, *, func, **_):
        if func.name not in vidkit.__all__ or "settings" not in func.parameters:
            return
        del func.parameters["settings"]
        for name, setting in inspect.signature(getattr(vidkit, func.name)).parameters.items():
            if name not in func.parameters:
                kind = griffe.ParameterKind.keyword_only
                func.parameters.add(
                    griffe.Parameter(name, kind=kind, default=repr(setting.default))
                )

    def on_instance(self, *, obj, **_):
        """Fence the examples, which Markdown would take for quotations."""
        if obj.docstring:
            example = re.compile(r"^>>>.*(\n.+)*", re.MULTILINE)
            obj.docstring.value = example.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
