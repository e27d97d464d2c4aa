"""The output folder: one run and one set of settings at a time, and outputs that appear whole."""

import filecmp
import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from posixpath import basename
from typing import Any

from vidkit.errors import OptionError, OutputError, VidkitError
from vidkit.files import (
    BATCH_FOLDER,
    FULL_DISK,
    PARTIAL_PREFIX,
    check_room,
    exists,
    files_in,
    move_in,
    remove_output,
    set_aside_if_edited,
)
from vidkit.host.job import Job, ListJob
from vidkit.host.outcomes import Record
from vidkit.host.registry import installed
from vidkit.runner.locks import for_a_run
from vidkit.runner.manifest import Manifest
from vidkit.runner.settings import difference, settings_of
from vidkit.runner.tasks import Task
from vidkit.sources.cells import storable
from vidkit.sources.entry import UNREADABLE
from vidkit.video.job import DisplayJob

_DEMO_SOURCES = ("demo.mp4", "demo-features.pkl", "videos")


class OutputFolder:
    """What a folder holds, as one job sees it. It is changed only while it is `locked`.

    Workers write to `staging`, and the run that holds the lock moves outputs into place.
    """

    def __init__(self, path: Path, job: Job) -> None:
        if exists(path) and not path.is_dir():
            raise OptionError(f"{path} is a file. Name a folder for the outputs.", option="out")
        self.path, self.job = path, job
        self._displays = isinstance(job, DisplayJob) and not job.reads_stored()
        self.staging = path / BATCH_FOLDER / "staging"
        #: Where jobs save checkpoints.
        self.states = path / BATCH_FOLDER / "states"
        self._manifest, self._settings = Manifest(path), settings_of(job)
        self.digest = hashlib.sha256(ascii(self._settings).encode()).hexdigest()
        with self._explaining():
            self._read_at = self._manifest_stamp()
            self._earlier = self._manifest.header() or {}
            self.records = self._manifest.records() if self._earlier else {}
        self._change = difference(self._earlier, self._settings, type(job))
        #: The job whose outputs these are; `Job` itself if that is not installed.
        self.stored_job: type[Job] = type(job)
        if self._earlier.get("job", job.name) != job.name:
            self.stored_job = Job
            with suppress(VidkitError):
                self.stored_job = installed().find(Job, str(self._earlier["job"]))

    @property
    def has_manifest(self) -> bool:
        return bool(self._earlier)

    def output_of(self, task: Task) -> str:
        return task.name + self.job.ending()

    def reports(self) -> list[Path]:
        """The report files that earlier runs left."""
        names = (name for name in self.stored_job.report_files if exists(self.path / name))
        return [self.path / name for name in names if self.stored_job.owns(self.path, name)]

    def demo_records(self, tasks: list[Task]) -> list[Record]:
        """What an earlier release saved here of a notebook's demo. Real results replace it."""
        demo = tuple(f"{self.path / 'demo' / name}" for name in _DEMO_SOURCES)
        drafts = (each for each in self.records.values() if each.draft_settings)
        found = [each for each in drafts if each.source.startswith(demo)]
        return [] if found and any(task.entry.address.startswith(demo) for task in tasks) else found

    def change_since(self, record: Record) -> str | None:
        """How the job differs from the one that made a record's output, in words."""
        if record.draft_settings:
            return difference(record.draft_settings, self._settings, type(self.job))
        return self._change

    def is_outdated(self, record: Record) -> bool:
        """Whether the job would make this output again even with the settings that made it."""
        # Most jobs accept every output, and a large manifest's facts are slow to read.
        if type(self.job).is_current is Job.is_current:
            return False
        if not self.change_since(record):
            return not self.job.is_current(record.facts)
        made_with = record.draft_settings or self._earlier
        with suppress(VidkitError):
            if made_with.get("job") == self.job.name:
                return not type(self.job)(**made_with["settings"]).is_current(record.facts)
        return False

    def is_from(self, record: Record, task: Task) -> bool:
        """Whether a record is of the task's source, which may have moved, or of a namesake."""
        if record.source == task.entry.address:
            return True
        earlier = Path(record.source)
        if not exists(earlier):
            return (record.source_stamp or "").startswith(f"{task.size_bytes}:")
        source = task.entry.local_path()
        if source.is_dir():
            return earlier.samefile(source) or record.source_stamp == task.stamp
        return earlier.samefile(source) or filecmp.cmp(earlier, source, shallow=False)

    def with_stable_names(self, tasks: list[Task]) -> list[Task]:
        """In a list that grows, a source keeps its name, and a new one takes nobody else's."""
        if not isinstance(self.job, ListJob):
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
        return self.is_from(record, task) if task.stamp else not exists(record.source)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one run."""
        with self._explaining(), for_a_run(self.path) as is_held:
            if not is_held:
                raise self._busy()
            try:
                if self._manifest_stamp() != self._read_at:
                    raise self._busy()
                self._remove_unfinished()
                self.staging.mkdir(exist_ok=True)
                yield
            finally:
                self._remove_unfinished()

    def delete(self, records: Collection[Record]) -> None:
        """Remove those outputs, and the reports and checkpoints that may speak of them."""
        for path in self.reports():
            set_aside_if_edited(path)
            remove_output(path, ())
        shutil.rmtree(self.states, ignore_errors=True)
        self.remove(records)

    def remove(self, records: Collection[Record]) -> None:
        for record in records:
            if record.output:
                remove_output(self.path / record.output, self._written(record.output, record))
            del self.records[record.name]
        self._rewrite()

    def move(self, renamed: Mapping[str, Record]) -> None:
        """Give the records of those names others. A kill leaves each output with one of the two."""
        for name, record in renamed.items():
            self._note(record)
            (target := self.path / str(record.output)).parent.mkdir(parents=True, exist_ok=True)
            (self.path / str(self.records.pop(name).output)).rename(target)
        self._rewrite()

    def start(self) -> None:
        """Make the manifest's first line the job's."""
        if self._change:
            self._rewrite()

    def _rewrite(self) -> None:
        if self._change:
            self.records = {
                name: replace(each, draft_settings=each.draft_settings or self._earlier)
                for name, each in self.records.items()
                if each.output
            }
        self._change, self._earlier, self.stored_job = None, self._settings, type(self.job)
        header = {"vidkit_version": version("vidkit-lab")} | self._settings
        self._manifest.rewrite(header, self.records.values())

    def finished(self, task: Task) -> Record | None:
        """The task's record, if its output is there and up to date."""
        record = self.records.get(task.name)
        if not record or record.output != self.output_of(task) or task.stamp in (None, UNREADABLE):
            return None
        if (
            record.source_stamp != task.stamp
            or _size_bytes(f"{self.path}/{record.output}", record.output_files)
            < record.output_bytes
            or self.change_since(record)
            or self.is_outdated(record)
        ):
            return None
        # An earlier release read every source as stored, which is right for all but a few.
        if isinstance(self.job, DisplayJob) and record.displayed != self._displays:
            with suppress(VidkitError):  # A source that is out of reach must not cost an output.
                if self.job.depends_on_as_stored(task.entry):
                    return None
                self._note(record := replace(record, displayed=self._displays))
        now: dict[str, Any] = self.origin_of(task) | {"draft_settings": None}
        if any(getattr(record, name) != value for name, value in now.items()):
            self._note(record := replace(record, **now))
        return record

    def origin_of(self, task: Task) -> dict[str, Any]:
        """What a record says of its source. It follows the list, with no output made again."""
        entry, row = task.entry, ""
        if self.job.records_rows:
            cells = storable(entry.columns)
            row = json.dumps({"key": entry.key, "columns": cells, "pack": entry.place.pack})
        return {"source": entry.address, "labels": entry.labels, "row_json": row}

    def commit(self, record: Record, staged: Path | None = None) -> Record:
        """In this order, a kill at any point leaves no output that the manifest misdescribes."""
        earlier, name = self.records.get(record.name), record.name + self.job.ending()
        output = self.path / name
        if staged:
            written = self._written(name, earlier)
            check_room(staged, output, written)
            remove_output(output, written)
            files = tuple(files_in(staged))
            size = _size_bytes(str(staged), files)
            record = replace(
                record, output_files=files, output_bytes=size, displayed=self._displays
            )
        elif earlier and earlier.output:
            if record.source_stamp in (None, UNREADABLE) or self.change_since(earlier):
                return record  # An unplugged disk, or a bad setting, must not cost an output.
            remove_output(output, self._written(name, earlier))
        if record != earlier:
            self._note(record)
        if staged:
            output.parent.mkdir(parents=True, exist_ok=True)
            move_in(staged, output)
        return record

    def tidy(self) -> None:
        """Leave one line a source, in an order that does not depend on the run."""
        self.records = dict(sorted(self.records.items()))
        if not self._manifest.table.exists():
            self._rewrite()
            self._manifest.write_table(self.records.values())

    def _written(self, output: str, record: Record | None) -> list[str]:
        """The files of an output that is a folder, without any that a user has added."""
        if not os.path.isdir(self.path / output):  # noqa: PTH112 - false for too long a name
            return []
        listed = set(record.output_files if record and record.output == output else ())
        owns = partial(self.stored_job.owns, self.path)
        return [e for e in files_in(self.path / output) if e in listed or owns(f"{output}/{e}")]

    def _note(self, record: Record) -> None:
        self._manifest.append(record)
        self.records[record.name] = record

    def _manifest_stamp(self) -> tuple[int, int] | None:
        found = self._manifest.path.stat() if self._manifest.path.exists() else None
        return found and (found.st_size, found.st_mtime_ns)

    def _remove_unfinished(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        for stage in self.path.glob(f"{PARTIAL_PREFIX}*"):
            if any(stage.glob("manifest.*")):
                shutil.rmtree(stage, ignore_errors=True)

    def _busy(self) -> OptionError:
        return OptionError(
            f"Another run is writing to {self.path}. Wait for it, or choose another output folder.",
            option="out",
        )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "the disk is full" if error.errno in FULL_DISK else error
            raise OutputError(
                error.errno,
                f"Nothing more can be saved in {self.path}: {cause}. What is finished is kept; "
                "once that is mended, running again does what is left.",
            ) from error


def _size_bytes(output: str, files: Collection[str]) -> int:
    """Of a file, or of those files of a folder; -1 if one is gone."""
    try:
        if not files and os.path.isdir(output):  # noqa: PTH112 - a Path costs more than the look
            files = files_in(Path(output))
        return sum(map(os.path.getsize, [f"{output}/{name}" for name in files] or [output]))
    except OSError:
        return -1
