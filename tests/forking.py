"""A fork server, which starts workers, `vidkit`, papermill and kernels with their imports done.

`subprocess.Popen` asks it for those, and gets a real child to signal and wait for. Any other
`python -c` or script starts afresh, as everything does under the `real_starts` fixture. Use that
to test starting itself: imports, `sys.path`, libraries' thread pools or the hash seed.
"""

import ctypes
import gc
import os
import pickle
import runpy
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

PROGRAMS = ("vidkit", "papermill", "ipykernel_launcher")
# Not ipywidgets, which looks for its kernel as it is imported.
PRELOADED = (
    *("av", "cv2", "llvmlite.binding", "matplotlib.figure", "pytest", "vidkit.testing"),
    *("vidkit.cli.application", "vidkit.jobs.motion.scan", "vidkit_builtins.decoders.pyav.reader"),
    *("ipykernel.debugger", "ipykernel.kernelapp", "nbconvert", "papermill.cli"),
)
_FOR_IMPORTS = {
    "OPENBLAS_NUM_THREADS": "1",  # Its threads would not survive a fork.
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # As a kernel sets it.
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
}
_PR_SET_CHILD_SUBREAPER = 36

execute_afresh = subprocess.Popen._execute_child


def install(line=None):
    """Send this process's starts down a line to a server, or to one that starts when needed."""
    if sys.platform != "linux":
        return
    owner, turn, usual = os.getpid(), threading.Lock(), dict(os.environ)
    server = cache(lambda: line or _start_server(usual))

    def execute(popen, *given):
        words, executable, preexec_fn, _, pass_fds, cwd, env, _, _, shell, *rest = given
        pipes, new_session = rest[:6], rest[-2]
        env = dict(os.environ if env is None else env)
        program = not (executable or preexec_fn or pass_fds or shell) and _program(words)
        if not program or os.getpid() != owner or _starts_otherwise(env, usual):
            return execute_afresh(popen, *given)
        streams = [n if end < 0 else end for n, end in enumerate([pipes[0], pipes[3], pipes[5]])]
        request = program, Path(cwd or ".").absolute(), env, new_session
        with turn:
            popen.pid, popen._child_created = _adopt(server(), request, streams), True
        return popen._close_pipe_fds(*pipes)

    subprocess.Popen._execute_child = execute


def _program(words):
    """The words that follow `python`, if they are for the server."""
    first, *rest = map(os.fsdecode, words if isinstance(words, list | tuple) else [words])
    if Path(first).parent != Path(sys.executable).parent:
        return None
    if Path(first).name in PROGRAMS:
        return [first, *rest]
    while rest and rest[0] in ("-P", "-Xfrozen_modules=off"):
        del rest[0]
    match rest:
        case ["-m", module, *_] if module in PROGRAMS:
            return rest
        case ["-c", code, *_] if "vidkit" in code and "import serve" in code:
            return rest
    return None


def _starts_otherwise(env, usual):
    """Whether that environment sets Python up differently, or hides a module that is loaded."""
    changed = {name for name, _ in env.items() ^ usual.items()} - {"PYTHONPATH"}
    added = set(env.get("PYTHONPATH", "").split(os.pathsep)) - {"", *sys.path}
    modules = {each.stem for folder in added for each in Path(folder).glob("*")}
    is_set_up_alike = not any(name.startswith(("PYTHON", "LANG", "LC_", "TZ")) for name in changed)
    return not is_set_up_alike or not modules.isdisjoint([*sys.modules, "sitecustomize"])


def _line():
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _start_server(env):
    ours, theirs = _line()
    with theirs:
        words, stdin = [sys.executable, "-P", __file__], (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)
        os.posix_spawn(words[0], words, env | _FOR_IMPORTS, file_actions=[stdin], setsid=True)
    return ours


def _adopt(line, request, streams):
    """The pid of a new child: the server leaves an orphan, and Linux hands it to this process."""
    prctl = partial(ctypes.CDLL(None).prctl, _PR_SET_CHILD_SUBREAPER)
    ours, theirs = _line()
    prctl(1)
    try:
        with theirs:
            socket.send_fds(line, [pickle.dumps(request)], [*streams, theirs.fileno()])
        return int(ours.recv(16))
    finally:
        prctl(0)
        ours.close()


def _preload():
    vidkit = import_module("vidkit")
    for name in (*PRELOADED, *(each.module for each in entry_points(group="vidkit"))):
        with suppress(ImportError):  # It fails again where it is needed, in front of a test.
            import_module(name)
    for name in vidkit.__all__:
        getattr(vidkit, name)
    gc.freeze()


def _serve(line):
    """Serve until the line closes. Returns only in a new child, with the words for it to run."""
    while True:
        message, descriptors, *_ = socket.recv_fds(line, 1 << 20, 4)
        if not message:
            os._exit(0)
        if between := os.fork():
            os.waitpid(between, 0)
        else:
            between = os.getpid()
            if os.fork():
                os._exit(0)
            # Only a descendant's orphans can be adopted, so each child needs a server of its own.
            line.close()
            ours, line = _line()
            if os.fork():
                line.close()
                while os.getppid() == between:
                    time.sleep(0.001)
                words = _settle(*pickle.loads(message), descriptors)
                install(ours)
                return words
            ours.close()
        for each in descriptors:
            os.close(each)


def _settle(words, cwd, env, new_session, descriptors):
    """Take on what a new process is given, and tell the parent our pid."""
    if new_session:
        os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(descriptors[number], number)
        usual = getattr(sys, name)
        stream = os.fdopen(
            number, usual.mode, 1, usual.encoding, errors=usual.errors, closefd=False
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.write(descriptors[3], b"%d" % os.getpid())
    for each in descriptors:
        os.close(each)
    return words


def _run(first, *rest):
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = [first, *(rest[1:] if first in ("-c", "-m") else rest)]
    if first == "-c":
        sys.modules["__main__"] = main = ModuleType("__main__")
        exec(rest[0], vars(main))
    elif first == "-m":
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    _preload()
    _run(*_serve(socket.socket(fileno=os.dup(0))))
