"""vidkit turns video into clips, motion and features, and shows which frames it used."""

from importlib import import_module

import lazy_loader

# The public names are those of `__init__.pyi`. Each is imported on first use.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    # These are not in the stub, or `import *` and `help` would need torch.
    is_package = name in ("compat", "testing", "training")
    return import_module(f"vidkit.{name}") if is_package else _public(name)
