"""What the site has beyond the Markdown files. mkdocs.yml names this module."""

import doctest
import html
import re
import runpy
from pathlib import Path

import griffe
from mkdocs.structure.files import File

from vidkit.host.registry import installed

DOCS = Path(__file__).parent

_CODE_BLOCK = re.compile(
    r'<div class="language-(sh|console|pycon|text) highlight">'
    r"<pre><span></span><code>(.*?)</code></pre></div>",
    re.DOTALL,
)
_SHELL_COMMENT = re.compile(r'<span class="c1">.*?</span>')


def on_files(files, config):
    """Add the README, as the home page, and the changelog."""
    for name, page in {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}.items():
        text = (DOCS.parent / name).read_text(encoding="utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, page, **_):
    """Add the options of the installed plugins to the reference."""
    if page.file.src_uri != "reference.md":
        return markdown
    packages = {each.package for each in installed().registrations}
    return runpy.run_path(str(DOCS / "make_reference.py"))["reference"](packages)


def on_page_content(content, **_):
    """Make each copy button give only what is to be typed."""
    return _CODE_BLOCK.sub(lambda block: _with_copy_text(*block.groups()), content)


def _with_copy_text(language, code):
    if language == "text":  # Output, or a listing of files.
        return _block(code, "no-copy")
    if language == "pycon":
        examples = doctest.DocTestParser().get_examples(_plain(code))
        return _block(code, "", "".join(each.source for each in examples))
    # A listing's commands are often alternatives, so each gets its own button.
    return "".join(_block(shown, "command", typed) for shown, typed in _commands(language, code))


def _commands(language, code):
    """Each command as HTML with its comments and output, and as the text to type."""
    commands = []
    is_continued = False
    for line in code.splitlines(keepends=True):
        # zsh's prompt and cmd.exe would take a comment for arguments.
        text = _plain(_SHELL_COMMENT.sub("", line)).strip()
        starts = not is_continued and (text.startswith("$ ") if language == "console" else text)
        if not commands or (starts and commands[-1][1]):
            commands.append(["", ""])
        commands[-1][0] += line
        if starts or is_continued:
            commands[-1][1] += text.removeprefix("$ ").removesuffix("\\")
            is_continued = text.endswith("\\")
    return commands


def _block(code, classes, typed=""):
    copied = f' data-copy="{html.escape(typed)}"' if typed else ""
    return f'<div class="highlight {classes}"{copied}><pre><code>{code}</code></pre></div>'


def _plain(code):
    return html.unescape(re.sub("<[^>]*>", "", code))


class Docstrings(griffe.Extension):
    """Adapt Google-style docstrings to the site."""

    def on_instance(self, *, obj, **_):
        """Have examples shown as code. Markdown would take them for quotations."""
        if obj.docstring:
            # Griffe reads `>>>` only under the plural heading.
            text = re.sub(r"^Example:$", "Examples:", obj.docstring.value, flags=re.MULTILINE)
            bare = re.compile(r"^>>>.*(\n.+)*", re.MULTILINE)
            obj.docstring.value = bare.sub(r"```pycon\n\g<0>\n```", text)

    def on_class(self, *, cls, **_):
        """List an attribute only once, if the class's docstring has it in a table."""
        for section in cls.docstring.parsed if cls.docstring else ():
            if section.kind.value in ("attributes", "parameters"):
                for name in {each.name for each in section.value} & cls.members.keys():
                    if not cls.members[name].docstring:
                        cls.del_member(name)
