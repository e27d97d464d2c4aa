"""MOG2, with OpenCV's masks, on the CPU or a GPU."""

from vidkit_builtins.subtractors.mog2.component import MOG2

__all__ = ["MOG2"]
