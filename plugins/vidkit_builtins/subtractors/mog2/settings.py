"""MOG2's options."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_MODES = 32


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    history: int = Field(500, ge=1, lt=2**31)
    """How many frames the model remembers."""
    variance_threshold: float = Field(16.0, ge=0)
    """The squared distance, in variances, past which a pixel is foreground. Raise it for noise."""
    background_ratio: float = Field(0.9, ge=0)
    """The share of a pixel's past that is background. Lower it to keep still objects longer."""
    detect_shadows: bool = True
    """Mark darker copies of the background as shadow instead of foreground."""
    shadow_threshold: float = Field(0.5, ge=0, le=1)
    """The darkest shadow, as a share of the background's brightness."""
    shadow_value: int = Field(127, ge=0, le=255)
    """The value of shadows in the mask."""
    modes: int = Field(5, ge=1, le=MOST_MODES)
    """The most Gaussians per pixel."""
    match_threshold: float = Field(9.0, ge=0)
    """The squared distance, in variances, within which a pixel updates a Gaussian."""
    initial_variance: float = Field(15.0, ge=0)
    """The variance of a new Gaussian."""
    min_variance: float = Field(4.0, ge=0)
    """The least variance of a Gaussian."""
    max_variance: float = Field(75.0, ge=0)
    """The greatest variance of a Gaussian."""
    complexity_reduction: float = Field(0.05, ge=0, le=1)
    """How readily Gaussians that are seldom matched are dropped. 0 keeps them."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to run. auto takes a GPU if CuPy can use one, else the CPU."""
    threads: int = Field(0, ge=0, le=256)
    """CPU threads. 0 takes the usable cores, or OMP_NUM_THREADS if that is fewer."""

    def settled_rate(self) -> float | None:
        return 1 / self.history if self.history > 1 else None
