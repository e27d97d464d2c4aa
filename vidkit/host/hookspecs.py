"""The hooks that a plugin implements. All but `vidkit_panel` return component classes.

A plugin is a module named in the entry-point group `vidkit`. It is imported whenever
components are listed, so it imports heavy libraries only where it uses them.
"""

# mypy: disable-error-code="empty-body"

import pluggy

from vidkit.host.components import (
    BackgroundSubtractor,
    Component,
    Decoder,
    FeatureLoader,
    Sampler,
    Transform,
)
from vidkit.host.models import Model

hookspec = pluggy.HookspecMarker("vidkit")
hookimpl = pluggy.HookimplMarker("vidkit")


@hookspec
def vidkit_jobs() -> list[type[Component]]:
    """Jobs take one source to one result. Each gets a command, batches and a panel."""


@hookspec(firstresult=True)
def vidkit_panel(job_name: str) -> type | None:
    """The panel of one of this plugin's jobs. `None` gives it a plain one."""


@hookspec
def vidkit_decoders() -> list[type[Decoder]]:
    """Decoders open a source as numbered frames."""


@hookspec
def vidkit_samplers() -> list[type[Sampler]]:
    """Samplers choose the frames of each clip."""


@hookspec
def vidkit_transforms() -> list[type[Transform]]:
    """Transforms turn a clip's frames into a model's input."""


@hookspec
def vidkit_models() -> list[type[Model]]:
    """Models turn clips into labels or features."""


@hookspec
def vidkit_feature_loaders() -> list[type[FeatureLoader]]:
    """Feature loaders read files of precomputed features."""


@hookspec
def vidkit_background_subtractors() -> list[type[BackgroundSubtractor]]:
    """Background subtractors tell moving things from a fixed scene."""
