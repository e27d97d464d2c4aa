"""The output folder: one run and one set of settings at a time, and outputs that appear whole."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from vidkit.errors import OptionError
from vidkit.files import PARTIAL_PREFIX, Source, absolute, exists
from vidkit.host.job import Job
from vidkit.runner.manifest import Manifest, Record
from vidkit.runner.settings import difference, settings_of
from vidkit.runner.tasks import UNREADABLE, Task
from vidkit.sources.find import BATCH_FOLDER

_REMEDY = "Choose another output folder, or set overwrite to delete its outputs and start again."


def check_settings(folder: Source, job: Job) -> None:
    """Raise if `folder` holds outputs of a batch with other settings."""
    manifest = Manifest(absolute(folder))
    header = manifest.header() if manifest.path.exists() else None
    change = header and difference(header, settings_of(job))
    if change and any(each.output for each in manifest.records().values()):
        raise OptionError(
            f"{folder} holds outputs made with other settings: {change}. {_REMEDY}", option="out"
        )


@contextmanager
def claim(path: Path, job: Job, *, overwrite: bool) -> Iterator["OutputFolder"]:
    """Hold the folder for one run. The system frees the lock however the process ends."""
    if exists(path) and not path.is_dir():
        raise OptionError(f"{path} is a file. Name a folder for the outputs.", option="out")
    Manifest(path).header()
    (path / BATCH_FOLDER).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / BATCH_FOLDER / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OptionError(
            f"Another run is writing to {path}. Wait for it, or choose another output folder.",
            option="out",
        ) from None
    try:
        yield OutputFolder(path, job, overwrite=overwrite)
    finally:
        _remove_unfinished(path)
        lock.release()


class OutputFolder:
    """Workers write to `staging`; only the run that holds the lock moves outputs into place."""

    def __init__(self, path: Path, job: Job, *, overwrite: bool) -> None:
        self.path = path
        self.staging = path / BATCH_FOLDER / "staging"
        self._manifest = Manifest(path)
        self._header = {"vidkit_version": version("vidkit-lab")} | settings_of(job)
        _remove_unfinished(path)
        self.staging.mkdir(exist_ok=True)
        earlier = self._manifest.header()
        if earlier and not overwrite and not difference(earlier, self._header):
            self.records = self._manifest.records()
            return
        if not overwrite:
            check_settings(path, job)
        elif earlier:
            for record in self._manifest.records().values():
                self._remove_output(record.output)
            for report in ("audit.csv", "audit.json") if earlier.get("job") == "audit" else ():
                self._remove_output(report)
        self.records = {}
        self._manifest.rewrite(self._header, ())

    def finished(self, task: Task) -> Record | None:
        """The task's record, if its output is there and its source has not changed since."""
        record = self.records.get(task.name)
        if not record or not record.output or task.stamp in (None, UNREADABLE):
            return None
        if size_bytes(f"{self.path}/{record.output}") < max(1, record.output_bytes):
            return None
        source = str(task.entry.path)
        if record.source != source and not _has_moved(record, task):
            raise OptionError(
                f"{self.path / record.output} was made from {record.source}, and {source} "
                f"would replace it. {_REMEDY}",
                option="out",
            )
        if record.source_stamp != task.stamp:
            return None
        if (record.source, record.labels) != (source, task.entry.labels):
            record = replace(record, source=source, labels=task.entry.labels)
            self._note(record)
        return record

    def commit(self, record: Record, staged: Path | None = None) -> None:
        """In this order, a kill at any point leaves no output that the manifest misdescribes."""
        earlier = self.records.get(record.name)
        out_of_reach = not staged and record.source_stamp in (None, UNREADABLE)
        if out_of_reach and earlier and earlier.output:
            return  # An unplugged or failing disk must not cost the outputs made from it.
        self._remove_output(record.output or (earlier.output if earlier else None))
        if record != earlier:
            self._note(record)
        if staged and record.output:
            output = self.path / record.output
            output.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(output)

    def tidy(self) -> None:
        """Leave one line a source, in an order that does not depend on the run."""
        self.records = dict(sorted(self.records.items()))
        if not self._manifest.table.exists():
            self._manifest.rewrite(self._header, self.records.values())
            self._manifest.write_table(self.records.values())

    def _note(self, record: Record) -> None:
        self._manifest.append(record)
        self.records[record.name] = record

    def _remove_output(self, output: str | None) -> None:
        if output and os.path.lexists(path := self.path / output):
            if path.is_dir() and not path.is_symlink():
                # Moved first, so that it is never seen half deleted.
                shutil.rmtree(path.rename(self.staging / "replaced"))
            else:
                path.unlink()


def size_bytes(path: str) -> int:
    """The size of a file, or of the files in a folder; -1 if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path costs more than the look
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size
        with os.scandir(path) as listing:
            return sum(size_bytes(each.path) for each in listing)
    except OSError:
        return -1


def _has_moved(record: Record, task: Task) -> bool:
    """Whether the task's source is the record's in a new place, not another of the same name."""
    earlier, source = Path(record.source), task.entry.path
    if not exists(earlier):
        return (record.source_stamp or "").startswith(f"{task.size_bytes}:")
    if source.is_dir():
        return earlier.samefile(source) or record.source_stamp == task.stamp
    return earlier.samefile(source) or filecmp.cmp(earlier, source, shallow=False)


def _remove_unfinished(folder: Path) -> None:
    shutil.rmtree(folder / BATCH_FOLDER / "staging", ignore_errors=True)
    for stage in folder.glob(f"{PARTIAL_PREFIX}*"):
        if any(stage.glob("manifest.*")):
            shutil.rmtree(stage, ignore_errors=True)
