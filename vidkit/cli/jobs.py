"""A command for each job, with flags made from declared options."""

import json
from collections.abc import Iterator
from enum import EnumType
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from vidkit.cli.output import complain, say, say_fields
from vidkit.host.flags import Flag, default_value, flags_of, job_from_flags
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.sources.entry import as_entry

SourcesArgument = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="Files, folders, URLs, archives, quoted globs or lists."),
]
RootOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The folder or pack where a list's paths start.  [default: beside it]",
        show_default=False,
    ),
]
LayoutOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A list's layout, where it is ambiguous: videos, frames, frames_with_offset, "
        "kinetics, ucf101 or csv.",
        show_default=False,
    ),
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=NAME,...",
        help="A table's columns for any of path, label, start_seconds, end_seconds, start_frame "
        "and frame_count, such as path=video_id,start_seconds=start, or by number: path=0,label=3.",
        show_default=False,
    ),
]


def add_command(application: typer.Typer, listed: type[Job], *, with_flags: bool) -> None:
    """Only the command that is run gets its flags, so that a broken job costs only itself."""
    job = installed().find(Job, listed.name) if with_flags else listed
    flags = flags_of(job) if with_flags else []

    def command(**values: Any) -> None:
        typed = {flag.name: values.pop(f"flag_{place}") for place, flag in enumerate(flags)}
        _run(job, {flag: value for flag, value in typed.items() if value is not None}, **values)

    shared = list(signature(_run).parameters.values())[2:]
    declared = [_parameter(job, flag, place) for place, flag in enumerate(flags)]
    command.__signature__ = Signature(shared + declared)  # type: ignore[attr-defined]
    application.command(job.name, help=job.__doc__, no_args_is_help=True)(command)


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def _run(
    job_type: type[Job],
    flags: dict[str, Any],
    sources: SourcesArgument,
    out: Annotated[str, _option("--out", "-o", metavar="DIR", help="The output folder.")],
    workers: Annotated[
        int | None, _option(metavar="N", help="Sources at a time.  [default: one a core]")
    ] = None,
    threads: Annotated[
        int | None,
        _option(metavar="N", help="Threads a worker.  [default: 1; more if sources are few]"),
    ] = None,
    timeout: Annotated[
        float | None,
        _option(
            metavar="SECONDS",
            help="Give a source up after this long without progress.  [default: 120 + 1 a MB]",
        ),
    ] = None,
    root: RootOption = None,
    layout: LayoutOption = None,
    columns: ColumnsOption = None,
    scheduler: Annotated[
        str | None, _option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    overwrite: Annotated[
        bool, _option("--overwrite", help="First delete all outputs of earlier runs in DIR.")
    ] = False,
    quiet: Annotated[bool, _option("--quiet", "-q", help="Show no progress bar.")] = False,
) -> None:
    from vidkit.host.cores import affinity_cores
    from vidkit.lists.find import is_single
    from vidkit.runner.run import run_batch
    from vidkit.workers.spare import fork_spares

    takes_photos = job_type.burst_gap is not Job.burst_gap
    alone = len(sources) == 1 and is_single(sources[0], job_type.reads, takes_photos=takes_photos)
    if scheduler is None:
        # Before the job is made, since checking its options may start a GPU.
        fork_spares(1 if alone else min(workers or affinity_cores(), affinity_cores()))
    job = job_from_flags(job_type, flags)
    if alone:
        as_entry(sources[0]).check()  # A slip of the finger leaves no output folder behind.
    summary = run_batch(
        job,
        sources,
        out,
        workers=workers,
        threads=threads,
        root=root,
        layout=layout,
        columns=columns,
        timeout_seconds=timeout,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=not quiet,
    )
    if alone and summary.report is not None:
        say(summary.report.summary())
    if not alone:
        say(summary.summary())
    elif summary.failed:
        record = summary.failed[0]
        named = record.name in (record.error or "")
        complain("error", record.error if named else f"{record.name}: {record.error}")
    else:
        [record] = summary.done + summary.already_done
        for warning in record.warnings:
            complain("warning", warning)
        say(f"{'Wrote' if summary.done else 'Already done:'} {summary.outputs[0]}")
        if summary.changed:
            complain("warning", "The source has changed, so its earlier output was replaced.")
        say_fields(record.facts)
    if not summary.ok:
        raise typer.Exit(1)


def _parameter(job: type[Job], flag: Flag, place: int) -> Parameter:
    text = " ".join(_help(job, flag))
    if flag.is_switch:
        annotation: Any = Annotated[
            bool | None, _option(f"{flag.name}/--no-{flag.name[2:]}", help=text)
        ]
    else:
        option = _option(flag.name, metavar=_placeholder(job, flag), help=text)
        annotation = Annotated[list[str] | None if flag.adds_up else str | None, option]
    return Parameter(f"flag_{place}", Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _help(job: type[Job], flag: Flag) -> Iterator[str]:
    """Each different description once, after the components that it is for."""
    owners: dict[str, list[str]] = {}
    for owner, field in flag.fields.items():
        text = " ".join((field.description or "").split())
        if choices := _choices(job, flag, field.annotation):
            text += f" One of: {', '.join(choices)}."
        default = default_value(job, flag, owner)
        if default is ...:
            text += " [required]" if field.is_required() else ""
        elif default not in (None, []):
            text += f" [default: {default if isinstance(default, str) else json.dumps(default)}]"
        owners.setdefault(text.strip(), []).append(owner)
    for text, names in owners.items():
        yield f"({', '.join(names)}) {text}" if flag.option else text


def _choices(job: type[Job], flag: Flag, annotation: Any) -> list[str]:
    if flag.option is None and (base := job.component_fields().get(flag.setting)):
        return installed().names(base)
    if isinstance(annotation, EnumType):
        return [str(each.value) for each in list[Any](annotation)]
    return [str(each) for each in get_args(annotation)] if get_origin(annotation) is Literal else []


def _placeholder(job: type[Job], flag: Flag) -> str:
    annotations = [field.annotation for field in flag.fields.values()]
    if _choices(job, flag, annotations[0]):
        return "NAME"
    if all(each in (int, int | None) for each in annotations):
        return "N"
    if all(each in (int, float, int | None, float | None) for each in annotations):
        return "NUMBER"
    return "VALUE"
