"""How results show themselves in a notebook."""

import base64
import io
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image


class Shown(ABC):
    """Shows as a PNG with a summary, both ordinary output that static viewers keep."""

    @abstractmethod
    def summary(self) -> str:
        """A few lines of plain text."""

    @abstractmethod
    def picture(self) -> "Image":
        """One picture that tells what this holds."""

    def __repr__(self) -> str:
        return self.summary()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        png = base64.b64encode(to_png(self.picture())).decode()
        return {"image/png": png, "text/plain": self.summary()}

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # A viewer shows one form of each output, so the summary is an output of its own.
        publish_display_data({"text/plain": self.summary()})
        publish_display_data(self._repr_mimebundle_())


def to_png(picture: "Image") -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
