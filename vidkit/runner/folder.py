"""The output folder: one run and one set of settings at a time, and outputs that appear whole."""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from posixpath import basename

from filelock import FileLock, Timeout

from vidkit.errors import OptionError, VidkitError
from vidkit.files import PARTIAL_PREFIX, check_room, exists, files_in, move_in, remove_output
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.lists.find import BATCH_FOLDER
from vidkit.runner.manifest import Manifest, Record
from vidkit.runner.settings import difference, settings_of
from vidkit.runner.tasks import Task
from vidkit.sources.entry import UNREADABLE

_DEMO_SOURCES = ("demo/demo.mp4", "demo/demo-features.pkl")


@contextmanager
def claim(
    path: Path, job: Job, *, overwrite: bool, drafts: bool = False
) -> Iterator["OutputFolder"]:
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
        yield OutputFolder(path, job, overwrite=overwrite, drafts=drafts)
    finally:
        _remove_unfinished(path)
        lock.release()


class OutputFolder:
    """Workers write to `staging`; only the run that holds the lock moves outputs into place.

    A batch's outputs bind the folder to its settings. `drafts`, which someone saves while tuning,
    do not: the next result for the same source replaces them.
    """

    def __init__(self, path: Path, job: Job, *, overwrite: bool, drafts: bool) -> None:
        self.path, self._job, self._overwrite = path, job, overwrite
        self.staging = path / BATCH_FOLDER / "staging"
        #: Checkpoints, and what sources hand on to each other.
        self.states = path / BATCH_FOLDER / "states"
        self._manifest, self._settings = Manifest(path), settings_of(job)
        self.digest = hashlib.sha256(ascii(self._settings).encode()).hexdigest()
        self._header = {"vidkit_version": version("vidkit-lab")} | self._settings
        self._draft_settings = self._settings if drafts else None
        _remove_unfinished(path)
        self.staging.mkdir(exist_ok=True)
        earlier = self._manifest.header() or {}
        self.records = self._manifest.records() if earlier else {}
        change = difference(earlier, self._settings, type(job))
        bound = change and any(map(self._binds, self.records.values()))
        if bound and not overwrite:
            raise self._refusal(f"{path} holds outputs made with other settings: {change}")
        unrecorded = (
            job.keeps_rows and not earlier and any(exists(path / n) for n in job.report_files)
        )
        if unrecorded and not overwrite:
            raise self._refusal(f"{path} cannot be added to without its manifest.jsonl")
        if overwrite and (bound or unrecorded or not drafts):
            self._clear(job.name if unrecorded else str(earlier.get("job")))
        elif not change:
            return
        self.records = {
            name: replace(each, draft_settings=each.draft_settings or earlier)
            for name, each in self.records.items()
            if each.output
        }
        self._manifest.rewrite(self._header, self.records.values())

    def placed(self, tasks: list[Task]) -> list[Task]:
        """In a list that grows, a source keeps its name, and a new one takes nobody else's."""
        if not self._job.keeps_rows:
            return tasks
        given = {(each.source, basename(name)): name for name, each in self.records.items()}
        names = {task: given.get((task.entry.address, basename(task.name))) for task in tasks}
        taken = set(names.values())
        for task in tasks:
            choices = (f"{number}/{task.name}" if number > 1 else task.name for number in count(1))
            while not names[task]:
                name = next(choices)
                if name not in taken and self._is_free(name, task):
                    names[task] = name
                    taken.add(name)
        return [replace(task, name=name or "") for task, name in names.items()]

    def _is_free(self, name: str, task: Task) -> bool:
        record = self.records.get(name)
        if record is None or record.status == "missing":
            return True
        return _has_moved(record, task) if task.stamp else not exists(record.source)

    def finished(self, task: Task) -> Record | None:
        """The task's record, if its output is there and up to date."""
        record = self.records.get(task.name)
        if not record or record.output != self.output_of(task) or task.stamp in (None, UNREADABLE):
            return None
        if not exists(output := f"{self.path}/{record.output}"):
            return None
        source, drafted = task.entry.address, record.draft_settings
        if record.source != source and not _has_moved(record, task):
            if self._overwrite:
                return None
            raise self._refusal(
                f"{output} was made from {record.source}, and {source} would replace it"
            )
        if (
            record.source_stamp != task.stamp
            or _size_bytes(output, record.output_files) < record.output_bytes
            or (drafted and difference(drafted, self._settings, type(self._job)))
            or not self._is_current(record)
        ):
            return None
        now = source, task.entry.labels, drafted and self._draft_settings
        if now != (record.source, record.labels, drafted):
            record = replace(record, source=now[0], labels=now[1], draft_settings=now[2])
            self._note(record)
        return record

    def output_of(self, task: Task) -> str:
        return task.name + self._job.ending()

    def commit(self, record: Record, staged: Path | None = None) -> Record:
        """In this order, a kill at any point leaves no output that the manifest misdescribes."""
        earlier = self.records.get(record.name)
        output = self.path / (record.name + self._job.ending())
        ours = (
            earlier if earlier and earlier.output and self.path / earlier.output == output else None
        )
        if staged:
            written = _written(type(self._job), output, ours)
            check_room(staged, output, written)
            remove_output(output, written)
            files = tuple(files_in(staged))
            size = _size_bytes(str(staged), files)
            record = replace(record, output_files=files, output_bytes=size)
            if not (ours and self._binds(ours)):
                record = replace(record, draft_settings=self._draft_settings)
        elif earlier and earlier.output:
            if record.source_stamp in (None, UNREADABLE) or not ours or ours.draft_settings:
                return record  # An unplugged disk, or a bad setting, must not cost an output.
            remove_output(output, _written(type(self._job), output, ours))
        if record != earlier:
            self._note(record)
        if staged:
            output.parent.mkdir(parents=True, exist_ok=True)
            move_in(staged, output)
        return record

    def retire_demo(self, run: Collection[Record]) -> None:
        """Remove what a notebook saved of its demo, which would be loaded with this run's."""
        shown = [each for each in self.records.values() if self._is_demo(each)]
        if shown and any(each.output for each in run) and not any(map(self._is_demo, run)):
            for record in shown:
                output = self.path / str(self.records.pop(record.name).output)
                remove_output(output, _written(type(self._job), output, record))
            self._manifest.rewrite(self._header, self.records.values())

    def _is_demo(self, record: Record) -> bool:
        if not (record.draft_settings and record.output):
            return False
        return Path(record.source) in (self.path.absolute() / each for each in _DEMO_SOURCES)

    def tidy(self) -> None:
        """Leave one line a source, in an order that does not depend on the run."""
        self.records = dict(sorted(self.records.items()))
        if not self._manifest.table.exists():
            self._manifest.rewrite(self._header, self.records.values())
            self._manifest.write_table(self.records.values())

    def _binds(self, record: Record) -> bool:
        if not record.output or record.draft_settings:
            return False
        return not record.output.endswith(self._job.ending()) or self._is_current(record)

    def _is_current(self, record: Record) -> bool:
        # Most jobs accept every output, and a large manifest's facts are slow to read.
        return type(self._job).is_current is Job.is_current or self._job.is_current(record.facts)

    def _clear(self, job_name: str) -> None:
        maker: type[Job] = Job
        with suppress(VidkitError):
            maker = installed().find(Job, job_name)
        for record in self.records.values():
            if record.output:
                output = self.path / record.output
                remove_output(output, _written(maker, output, record))
        for name in maker.report_files:
            if maker.owns_report(self.path / name):
                remove_output(self.path / name, ())
        shutil.rmtree(self.states, ignore_errors=True)
        self.records = {}

    def _refusal(self, cause: str) -> OptionError:
        others = (Path(f"{self.path}-{number}") for number in count(2))
        return OptionError(
            f"{cause}. Choose another output folder, such as "
            f"{next(each for each in others if not exists(each))}, or set overwrite to replace "
            "the earlier outputs.",
            option="out",
        )

    def _note(self, record: Record) -> None:
        self._manifest.append(record)
        self.records[record.name] = record


def _written(job: type[Job], output: Path, record: Record | None) -> Collection[str]:
    return {*(record.output_files if record else ()), *job.saved_files(output)}


def _size_bytes(output: str, files: Collection[str]) -> int:
    """Of a file, or of those files of a folder; -1 if one is gone."""
    try:
        if not files and os.path.isdir(output):  # noqa: PTH112 - a Path costs more than the look
            files = files_in(Path(output))
        return sum(map(os.path.getsize, [f"{output}/{name}" for name in files] or [output]))
    except OSError:
        return -1


def _has_moved(record: Record, task: Task) -> bool:
    """Whether the task's source is the record's in a new place, not another of the same name."""
    earlier = Path(record.source)
    if not exists(earlier):
        return (record.source_stamp or "").startswith(f"{task.size_bytes}:")
    source = task.entry.local_path()
    if source.is_dir():
        return earlier.samefile(source) or record.source_stamp == task.stamp
    return earlier.samefile(source) or filecmp.cmp(earlier, source, shallow=False)


def _remove_unfinished(folder: Path) -> None:
    shutil.rmtree(folder / BATCH_FOLDER / "staging", ignore_errors=True)
    for stage in folder.glob(f"{PARTIAL_PREFIX}*"):
        if any(stage.glob("manifest.*")):
            shutil.rmtree(stage, ignore_errors=True)
