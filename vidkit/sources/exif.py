"""What a photo's EXIF header says. Reading it decodes no pixels."""

from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_MAKE, _MODEL, _DATE_TIME, _EXIF_IFD = 0x010F, 0x0110, 0x0132, 0x8769
_DATE_TIME_ORIGINAL, _SERIAL_NUMBER = 0x9003, 0xA431


def exif_time(image: "Image") -> datetime | None:
    """Return when a photo was taken, by the camera's clock; `None` if it does not say.

    Args:
        image: The photo, as Pillow opened it.

    Example:
        >>> from PIL import Image
        >>> from vidkit.support import exif_time
        >>> photo = Image.new("RGB", (4, 3))
        >>> photo.getexif()[0x0132] = "2026:05:01 07:00:00"
        >>> exif_time(photo)
        datetime.datetime(2026, 5, 1, 7, 0)
    """
    exif = image.getexif()
    text = str(exif.get_ifd(_EXIF_IFD).get(_DATE_TIME_ORIGINAL) or exif.get(_DATE_TIME))
    try:
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def exif_camera(image: "Image") -> str:
    """Return text that differs between cameras: the make, the model and the serial number."""
    exif = image.getexif()
    return f"{exif.get(_MAKE)} {exif.get(_MODEL)} {exif.get_ifd(_EXIF_IFD).get(_SERIAL_NUMBER)}"
