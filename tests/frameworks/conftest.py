from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def needs_pytorch():
    if not find_spec("torch"):
        pytest.skip("needs PyTorch")
