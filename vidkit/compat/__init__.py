"""Stand-ins for the tools that vidkit replaces: changing the import is the whole migration."""

from vidkit.compat.torchvision import process_video

__all__ = ["process_video"]
