"""A panel's messages all reach a front end that is slow to take them."""

import tempfile
from contextlib import contextmanager, suppress
from queue import Empty

import zmq
from jupyter_client.manager import KernelManager

from vidkit.lab.kernel import ThisPythonSpecs

PATIENCE_SECONDS = 120


@contextmanager
def slow_front_end(folder):
    """A client of a real kernel, with next to no room for messages that it has not read."""
    context = zmq.Context()
    context.setsockopt(zmq.RCVHWM, 1)
    # TCP would buffer megabytes. A local socket does not, but needs a short path.
    with tempfile.TemporaryDirectory() as sockets:
        kernel = KernelManager(
            kernel_spec_manager=ThisPythonSpecs(), transport="ipc", ip=f"{sockets}/kernel"
        )
        kernel.start_kernel(cwd=folder)
        client = kernel.client(context=context)
        try:
            client.start_channels()
            client.wait_for_ready(PATIENCE_SECONDS)
            yield client
        finally:
            client.stop_channels()
            kernel.shutdown_kernel(now=True)
            context.destroy(linger=0)


def widgets_opened(client, expected):
    opened = 0
    with suppress(Empty):
        while opened < expected:
            opened += client.get_iopub_msg(timeout=120)["msg_type"] == "comm_open"
    return opened


def test_no_widget_is_lost_in_a_burst(tmp_path):
    code = """
from ipywidgets import Widget
from vidkit.widgets import MotionPanel

made = []
Widget.on_widget_constructed(made.append)
panels = [MotionPanel() for _ in range(3)]
"""
    with slow_front_end(tmp_path) as client:
        reply = client.execute(
            code, user_expressions={"made": "len(made)"}, reply=True, timeout=PATIENCE_SECONDS
        )
        made = int(reply["content"]["user_expressions"]["made"]["data"]["text/plain"])
        assert made > 2_000, "too few to overflow a kernel's usual queue"
        assert widgets_opened(client, made) == made
