"""Panels for tuning a job by eye in a notebook: `ClipsPanel("video.mp4")` is all it takes."""

from vidkit.widgets.plain import JobPanel

_BUILT_IN = ("Audit", "Clips", "Embed", "Features", "Motion", "Pack", "Shots")

__all__ = ["JobPanel", *(f"{job}Panel" for job in _BUILT_IN)]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return JobPanel.of(name.removesuffix("Panel").lower())
