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

    def picture(self) -> "Image | None":
        """One picture that tells what this holds."""
        return None

    def __repr__(self) -> str:
        return self.summary()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        picture = self.picture()
        png = {"image/png": base64.b64encode(to_png(picture)).decode()} if picture else {}
        return png | {"text/plain": self.summary()}

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # A viewer shows one form of each output, so the summary is an output of its own.
        publish_display_data({"text/plain": self.summary()})
        if len(bundle := self._repr_mimebundle_()) > 1:
            publish_display_data(bundle)


def to_png(picture: "Image") -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
