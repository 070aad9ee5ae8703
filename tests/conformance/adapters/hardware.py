"""A real NVIDIA, AMD or Intel GPU, through the PyTorch that was built for it."""

import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec

from conformance.adapter import Adapter

PROBE = "import torch; raise SystemExit(not torch.accelerator.is_available())"
# Where there is none of these, we can spare the seconds that PyTorch takes to import.
DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/dri")


class Gpu(Adapter):
    KERNEL = "bitwise_not"
    SHAPE = None
    CALL = "LaunchKernel"
    FILL = "kernel"  # PyTorch fills with a kernel of its own.

    @classmethod
    @cache
    def missing(cls):
        may_work = any(map(os.path.exists, DEVICE_FILES)) and find_spec("torch")
        if not may_work or subprocess.run([sys.executable, "-c", PROBE]).returncode:
            return "needs a GPU, and PyTorch for it"
        return None

    def __init__(self):
        import torch

        self.torch = torch
        device = torch.accelerator.current_accelerator()
        self.host = torch.zeros(1 << 20, dtype=torch.uint8).pin_memory()
        self.memory = torch.empty_like(self.host, device=device)

    def kernel(self):
        self.memory.bitwise_not_()

    def upload(self, size):
        self.memory[:size].copy_(self.host[:size], non_blocking=True)

    def download(self, size):
        self.host[:size].copy_(self.memory[:size], non_blocking=True)

    def fill(self, size):
        self.memory[:size].fill_(1)

    def wait(self):
        self.torch.accelerator.synchronize()

    def range(self, name):
        on_intel = self.memory.device.type == "xpu"
        return (self.torch.profiler.itt if on_intel else self.torch.cuda.nvtx).range(name)
