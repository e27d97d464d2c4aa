"""The consensus subtractor's options."""

from pydantic import BaseModel, ConfigDict, Field

#: How often a calm pixel replaces one of its samples.
USUAL_RATE = 1 / 32


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    tolerance: float = Field(15, ge=0, le=255)
    """How far colour and texture may differ, in grey levels, where the scene is clean and calm."""
    flicker_tolerance: float = Field(1, ge=0, le=100)
    """Scales the extra tolerance for leaves, water and a shaking camera. 0 gives none."""
    darkest_shadow: float = Field(0.62, ge=0, le=1)
    """The darkest shadow, as a share of the background's brightness."""
    still_frames: int = Field(3000, ge=1, le=30_000)
    """What stays in one place for this many frames becomes background."""
