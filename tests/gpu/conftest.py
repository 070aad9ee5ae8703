import os
import shutil
from pathlib import Path

import pytest

from support import programs


@pytest.fixture(autouse=True, scope="session")
def needs_nvidia():
    if not os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def nvcc():
    found = shutil.which("nvcc", path=f"{programs.PATH}:/usr/local/cuda/bin")
    return found or pytest.skip("needs nvcc")


@pytest.fixture(scope="session")
def build_cuda(nvcc, tmp_path_factory):
    """Builds a source file under this folder, and returns the program."""

    def build(source, *flags):
        binary = tmp_path_factory.mktemp("nvcc") / "program"
        programs.run([nvcc, "-arch=native", "-o", binary, Path(__file__).parent / source, *flags])
        return binary

    return build
