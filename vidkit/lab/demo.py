"""Keeping the demo's results apart from real ones."""

from pathlib import Path
from typing import cast

from vidkit.demo.material import FOLDER
from vidkit.host.job import Job
from vidkit.host.registry import installed
from vidkit.runner.manifest import Manifest


def demo_results_folder(output_dir: Path) -> Path:
    """`output_dir`, unless it holds results of other sources, which the demo's must not replace."""
    manifest, demo = Manifest(output_dir), output_dir.absolute() / FOLDER
    if manifest.header():
        real = any(demo not in Path(each.source).parents for each in manifest.records().values())
    else:
        jobs = (cast(type[Job], each.component) for each in installed().of_kind(Job))
        real = any((output_dir / name).exists() for job in jobs for name in job.report_files)
    return demo / "results" if real else output_dir
