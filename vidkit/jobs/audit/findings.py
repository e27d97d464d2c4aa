"""One file's row of an audit."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from vidkit.errors import SourceError
from vidkit.files import Source, output_path, printable, whole
from vidkit.host.components import Progress
from vidkit.host.job import Result
from vidkit.sources.places.urls import path_or_url

if TYPE_CHECKING:
    from PIL.Image import Image

    from vidkit.jobs.audit.fingerprint import Fingerprint

FORMAT_VERSION = 1
#: Of the set of checks. A source that had an earlier set is audited again.
CHECKS_VERSION = 2

#: Every kind of finding, with its label.
KINDS = {
    "unreadable": "unreadable",
    "damaged": "damaged",
    "too_short": "too short",
    "black": "black",
    "frozen": "frozen",
    "duplicate": "duplicate",
    "wrong_header_count": "wrong header count",
    "variable_rate": "variable rate",
    "rotated": "rotated",
    "hdr": "HDR",
    "unused_bits": "unused bits",
    "cropped": "cropped by players",
    "opencv": "misread by OpenCV",
    "decord": "misread by decord",
}
# By a peer's verdict. Only other frames are a misreading, which has a picture.
_PEER_FAULTS = {"wrong count": "miscounted by"} | dict.fromkeys(
    ("fails", "hangs", "crashes"), "fails in"
)
# These cost frames with any decoder; the others matter only to some tools or uses.
_ERRORS = ("unreadable", "damaged", "too_short")

_MEASURES = (
    "frames", "header_frames", "lost_frames", "width", "height", "fps", "duration_seconds",
    "rotation_degrees", "codec", "decoder", "opencv", "decord",
)  # fmt: skip
COLUMNS = ("name", "status", "problems", *_MEASURES, "details", "path")
_ROW_FILE, FINGERPRINT_FILE = "row.json", "fingerprint.npz"
SAVED_FILES = (_ROW_FILE, FINGERPRINT_FILE, "opencv.jpg", "decord.jpg", "duplicate.jpg")


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    #: A JPEG of two frames side by side, the file that holds it, or a function that draws it.
    evidence: bytes | Path | Callable[[], bytes | None] | None = field(default=None, repr=False)

    def jpeg(self) -> bytes | None:
        if isinstance(self.evidence, Path):
            return self.evidence.read_bytes()
        return self.evidence() if callable(self.evidence) else self.evidence

    def picture(self) -> "Image | None":
        from PIL import Image

        jpeg = self.jpeg()
        return Image.open(io.BytesIO(jpeg)) if jpeg else None


@dataclass(frozen=True, eq=False, repr=False)
class FileAudit(Result):
    """What an audit found in one source."""

    name: str
    path: Path | str
    findings: tuple[Finding, ...] = ()
    #: Counts, size, rate and each peer's verdict, as far as they are known.
    measures: Mapping[str, Any] = field(default_factory=dict)
    #: For finding its copies, until it is saved. A black or frozen source has none.
    fingerprint: "Fingerprint | None" = None

    @classmethod
    def failed(cls, name: str, path: Source, message: str) -> Self:
        """The row of a source that could not be read."""
        return cls(name, path_or_url(path), (Finding("unreadable", message),))

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(finding.kind for finding in self.findings)

    @property
    def labels(self) -> dict[str, str]:
        """What to call each of the `problems`."""
        return {
            kind: KINDS[kind].replace(
                "misread by", _PEER_FAULTS.get(self.measures.get(kind, ""), "misread by")
            )
            for kind in self.problems
        }

    @property
    def status(self) -> Literal["ok", "warning", "error"]:
        if self.errors():
            return "error"
        return "warning" if self.findings else "ok"

    def row(self) -> dict[str, Any]:
        """Plain values under `COLUMNS`."""
        values = self._values() | {
            "name": self.name,
            "problems": " ".join(self.problems),
            "details": " ".join(finding.message for finding in self.findings),
            "path": str(self.path),
        }
        return {column: values[column] for column in COLUMNS}

    def facts(self) -> dict[str, Any]:
        start = self.measures.get("start_frame")
        return self._values() | {"start_frame": start, "checks_version": CHECKS_VERSION}

    def _values(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "problems": {finding.kind: finding.message for finding in self.findings},
            **{name: self.measures.get(name) for name in _MEASURES},
        }

    def to_dict(self) -> dict[str, Any]:
        """The file as `audit.json` lists it."""
        return {"name": self.name, "path": str(self.path), **self._values()}

    def save(self, path: Source, *, progress: Progress | None = None) -> Path:
        """Write the folder `path`: `row.json`, `fingerprint.npz`, and evidence as JPEGs."""
        path = output_path(path)
        with whole(path, SAVED_FILES) as folder:
            folder.mkdir()
            stored = {"format_version": FORMAT_VERSION, **self.to_dict()}
            (folder / _ROW_FILE).write_text(json.dumps(stored, indent=1) + "\n")
            if self.fingerprint:
                self.fingerprint.save(folder / FINGERPRINT_FILE)
            for finding in self.findings:
                if jpeg := finding.jpeg():
                    (folder / f"{finding.kind}.jpg").write_bytes(jpeg)
        return path

    @classmethod
    def load(cls, path: Source) -> Self:
        """Read what `save` wrote. Evidence stays on disk."""
        folder = Path(path)
        try:
            stored = json.loads((folder / _ROW_FILE).read_bytes())
            if (version := stored["format_version"]) > FORMAT_VERSION:
                raise SourceError(
                    f"{folder} has audit format {version}; this vidkit reads up to "
                    f"{FORMAT_VERSION}. Upgrade vidkit."
                )
            return cls.from_facts(stored["name"], stored["path"], stored, folder)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SourceError(f"{folder} is not a saved audit: {error}.") from error

    @classmethod
    def from_facts(cls, name: str, path: Source, facts: Mapping[str, Any], folder: Path) -> Self:
        """The inverse of `facts`, with evidence from the folder that `save` wrote."""
        findings = []
        for kind, message in facts["problems"].items():
            evidence = folder / f"{kind}.jpg"
            findings.append(Finding(kind, message, evidence if evidence.is_file() else None))
        return cls(
            name, path_or_url(path), tuple(findings), {each: facts[each] for each in _MEASURES}
        )

    def errors(self) -> list[str]:
        return [each.message for each in self.findings if each.kind in _ERRORS]

    def in_memory(self) -> Self:
        """With its evidence read, so that the folder it came from may go."""
        read = (e if callable(e.evidence) else replace(e, evidence=e.jpeg()) for e in self.findings)
        return replace(self, findings=tuple(read))

    def summary(self) -> str:
        lines = [f"{printable(self.name)}: {self.status}"]
        lines += [f"  {self.labels[e.kind]}: {printable(e.message)}" for e in self.findings]
        return "\n".join(lines)

    def picture(self) -> "Image":
        from vidkit.pictures.sheet import stacked, text_card

        evidence = [picture for each in self.findings if (picture := each.picture())]
        labels = ", ".join(self.labels.values())
        return stacked(evidence) if evidence else text_card(labels or "no problems")
