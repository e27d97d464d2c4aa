"""An audit as an HTML table."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from vidkit.files import printable
from vidkit.jobs.audit.findings import KINDS, FileAudit, Finding

_MOST_ROWS = 200
_MOST_ROWS_WITH_PICTURES = 12
# Worst first. The colours read on light and on dark.
_STATUS_COLOURS = {"error": "#e5484d", "warning": "#c77d00", "ok": "#30a46c"}
_CELL = "text-align:left;vertical-align:top;padding:4px 8px"
_HEADINGS = ("File", "Status", "Frames", "Size", "Rate", "Findings")


def worst_first(files: Iterable[FileAudit]) -> list[FileAudit]:
    return sorted(files, key=lambda file: list(_STATUS_COLOURS).index(file.status))


def html_table(files: Sequence[FileAudit]) -> str:
    rows = []
    illustrated = 0
    for file in worst_first(files)[:_MOST_ROWS]:
        illustrated += any(finding.evidence for finding in file.findings)
        rows.append(_row("td", _cells(file, pictures=illustrated <= _MOST_ROWS_WITH_PICTURES)))
    notes = []
    if len(files) > _MOST_ROWS:
        notes.append(f"The worst {_MOST_ROWS} of {len(files)} files; report.save() writes all.")
    if illustrated > _MOST_ROWS_WITH_PICTURES:
        notes.append('For the evidence of later rows, show report["name"].')
    # The classes keep Jupyter from typesetting what lies between dollar signs in a name.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table style="table-layout:auto;margin-left:0">'
        f"<thead>{_row('th', _HEADINGS)}</thead><tbody>{''.join(rows)}</tbody></table>"
        f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}</div>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="{_CELL}">{cell}</{tag}>' for cell in cells) + "</tr>"


def _cells(file: FileAudit, *, pictures: bool) -> list[str]:
    row = file.row()
    measures = ["", "", ""]
    if row["frames"] is not None:
        measures = [row["frames"], f"{row['width']}x{row['height']}", f"{row['fps']:.4g}\xa0fps"]
    return [
        f'<div style="min-width:14em;overflow-wrap:anywhere">{escape(printable(file.name))}</div>',
        f'<b style="color:{_STATUS_COLOURS[file.status]}">{file.status}</b>',
        *(escape(str(each)) for each in measures),
        "".join(_finding(each, picture=pictures) for each in file.findings),
    ]


def _finding(finding: Finding, *, picture: bool) -> str:
    text = f"<div><b>{KINDS[finding.kind]}</b>: {escape(printable(finding.message))}</div>"
    if not picture or not (jpeg := finding.jpeg()):
        return text
    return (
        f'{text}<img alt="The right frame beside the one returned" '
        'style="max-width:100%;margin:4px 0 8px" '
        f'src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
    )
