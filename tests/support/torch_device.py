"""A device for PyTorch programs: the GPU if there is one, or else the CPU and the fake CUDA."""

from contextlib import nullcontext
from functools import cache

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from support import fake_cuda, fake_nccl
from support.before_torch import REAL

DEVICE = "cuda" if REAL else "cpu"
_COLLECTIVES = {
    "allgather_": "AllGather",
    "_allgather_base_": "AllGather",
    "allreduce_": "AllReduce",
    "broadcast_": "Broadcast",
    "_reduce_scatter_base_": "ReduceScatter",
}
_communicator = cache(fake_nccl.Communicator)


class _Launching(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        on_device = any(isinstance(x, torch.Tensor) and x.is_floating_point() for x in args)
        if name in _COLLECTIVES:
            _communicator().call(_COLLECTIVES[name])
        elif on_device and name == "_local_scalar_dense":
            fake_cuda.copy(4, fake_cuda.DEVICE_TO_HOST)
        elif on_device and not operator.is_view:
            fake_cuda.kernel(name)
        return operator(*args, **(kwargs or {}))


def launching():
    """Within it, this thread's operators on real numbers launch kernels of their own name."""
    return nullcontext() if REAL else _Launching()


def to_device(tensor):
    if not REAL:
        fake_cuda.copy(tensor.nbytes)
    return tensor.to(DEVICE)


def spin():
    """Launches a spin_kernel through no operator."""
    torch.cuda._sleep(1) if REAL else fake_cuda.kernel("spin_kernel")


@torch.library.custom_op("test::spin", mutates_args=())
def spinning(x: torch.Tensor) -> torch.Tensor:
    spin()
    return x.clone()


spinning.register_fake(torch.empty_like)
spinning.register_autograd(lambda _, gradient: torch.ops.test.spin(gradient))
