"""Caching a Numba `cfunc` as machine code, which loads ten times faster than Numba's own cache."""

import hashlib
import logging  # noqa: F401 - imported first, so that a fork takes our lock before logging's
import os
import re
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import platformdirs
from llvmlite import binding

from vidkit.support import whole

_ENTRY = "vidkit_kernel"
_RUNTIME_CALL = r"(?m)^declare (.* @(?:numba_|NRT_|_?Py).*)"
# A child forked while another thread compiles would wait for LLVM's lock for ever.
compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiling.acquire,
        after_in_parent=compiling.release,
        after_in_child=compiling.release,
    )


def address_of(
    module: str, function: str, *imported: str, made_for: tuple[object, ...] | None = None
) -> int:
    """Return the address of a `cfunc`, compiling it only if it is not in the cache.

    `module` and `function` name it. `imported` names the other modules whose code or constants it
    uses, so that a change to them compiles it again. With `made_for`, the function is a factory
    that returns the `cfunc` when called with those arguments.
    """
    with compiling:
        return _loaded(module, function, imported, made_for)[0]


@cache
def _loaded(
    module: str, function: str, imported: tuple[str, ...], made_for: tuple[object, ...] | None
) -> tuple[int, Any]:
    """Return the address, and the LLVM engine that owns its memory."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor = binding.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # LLVM cannot list the features on every Arm system.
        processor = processor[0], binding.get_host_cpu_features().flatten()
    if named := os.environ.get("NUMBA_CPU_NAME"):
        processor = named, ""
    machine = binding.Target.from_default_triple().create_target_machine(*processor, 3, jit=True)
    specs = filter(None, map(find_spec, (module, *imported, __name__)))
    sources = [Path(str(spec.origin)) for spec in specs]
    target = llvmlite.__version__, machine.triple, processor
    key = repr((target, made_for, *map(Path.read_bytes, sources)))
    name = f"{function}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"
    folders = sources[0].with_name("__pycache__"), platformdirs.user_cache_path("vidkit", False)
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    places = [Path(folder, name) for folder in ([chosen] if chosen else folders)]
    if not (code := next(filter(None, map(_read, places)), None)):
        found = getattr(import_module(module), function)
        code = _compiled(found if made_for is None else found(*made_for), machine)
        any(_write(place, code) for place in places)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_ENTRY), engine


def _compiled(function: Any, machine: Any) -> bytes:
    # Only raising and owning memory need Python and Numba, and a kernel does neither.
    text = re.sub(_RUNTIME_CALL, r"define internal \1 { unreachable }", function.inspect_llvm())
    module = binding.parse_assembly(text.replace("= external global i8", "= internal global i8 0"))
    module.get_function(function.native_name).name = _ENTRY
    return bytes(machine.emit_object(module))


def _read(place: Path) -> bytes | None:
    with suppress(OSError):
        stored = place.read_bytes()
        if stored[:32] == hashlib.sha256(code := stored[32:]).digest():
            return code
    return None


def _write(place: Path, code: bytes) -> bool:
    with suppress(OSError), whole(place) as made:
        return bool(made.write_bytes(hashlib.sha256(code).digest() + code))
    return False
