"""Kernels that run in this Python, whatever the user's own `python3` kernel points at."""

import sys
from typing import Any

import zmq
from ipykernel.kernelspec import RESOURCES, get_kernel_dict
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager


class ThisPythonSpecs(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        if kernel_name == NATIVE_KERNEL_NAME:
            return KernelSpec(resource_dir=RESOURCES, **get_kernel_dict())
        return super().get_kernel_spec(kernel_name)


class ThisPythonKernel(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=ThisPythonSpecs(), **options)
        if zmq.has("curve"):
            # Without it, the kernel warns on every run.
            self.transport_encryption = "auto"

    async def _async_interrupt_kernel(self) -> None:
        # Every shutdown starts with an interrupt, which a kernel that is still tidying up after
        # its last cell logs as an error. Only a run that is being cut short needs one.
        if not self.shutting_down or sys.exception():
            await super()._async_interrupt_kernel()
