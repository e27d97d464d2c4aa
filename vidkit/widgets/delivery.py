"""Keeping a kernel from dropping a panel's messages on their way to the browser."""

import zmq
from IPython.core.getipython import get_ipython

_MOST_WAITING_MESSAGES = 100_000


def make_room_for_bursts() -> None:
    """Lengthen the kernel's outgoing queue, which silently drops what exceeds 1,000 messages.

    Opening a panel sends about that many at once, and one lost message leaves it blank.
    """
    sender = getattr(getattr(get_ipython(), "kernel", None), "iopub_thread", None)
    if sender is not None and isinstance(sender.socket, zmq.Socket):
        # A socket may be touched only by the thread that owns it.
        sender.schedule(lambda: sender.socket.setsockopt(zmq.SNDHWM, _MOST_WAITING_MESSAGES))
