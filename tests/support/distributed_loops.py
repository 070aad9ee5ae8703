"""Training on two ranks: with NCCL on one GPU if there is one, and otherwise with Gloo."""

import os
from functools import partial

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

from support.torch_device import DEVICE, to_device
from support.training_loops import Model, evaluate, loader, run, sgd, span, train, without_loader

SHARED_DEVICE = torch.device("cuda:0" if DEVICE == "cuda" else "cpu")


class Layers(Model):
    def __init__(self):
        super().__init__()
        self.first, self.second = Model(), Model()
        self.register_buffer("statistics", torch.ones(4, device=DEVICE))

    def forward(self, x):
        return super().forward(self.second(self.first(x)))


def fsdp2():
    model, mesh = Layers(), init_device_mesh(DEVICE, (2,))
    for part in model.first, model.second, model:
        fully_shard(part, mesh=mesh, reshard_after_forward=True)
    return model


def fsdp1():
    return FullyShardedDataParallel(Layers(), device_id=SHARED_DEVICE)


def ddp():
    return DistributedDataParallel(Layers())


def plain(model, optimizer, batches):
    train(model, optimizer, batches(3))


def with_evaluation(model, optimizer, batches):
    for _ in range(3):
        train(model, optimizer, batches(1))
        evaluate(model, batches(1))


def accumulating(model, optimizer, batches):
    for index, x in enumerate(batches(6)):
        model(to_device(x)).backward()
        if index % 2:
            optimizer.step(), optimizer.zero_grad()
        else:
            evaluate(model, without_loader(1))


def unsharding_early(model, optimizer, batches):
    for x in batches(3):
        model.unshard()
        train(model, optimizer, [x])


def _run_case(name):
    wrap, loop, source = name.split()
    with span(name):
        model = globals()[wrap]()
        optimizer = sgd(*model.parameters())
    globals()[loop](model, optimizer, {"loader": loader, "no_loader": without_loader}[source])


def run_cases(names):
    """A case's name gives its wrapper, loop and batches. It is set up in a span of that name."""
    if DEVICE == "cuda":
        os.environ["NCCL_HOSTID"] = os.environ["RANK"]  # NCCL refuses one host's ranks on a GPU.
        torch.ones(1, device=SHARED_DEVICE)  # Or a mesh would choose the device by LOCAL_RANK.
        dist.init_process_group("nccl", device_id=SHARED_DEVICE)
    else:
        # With no GPU, the first thread to call this must outlive the others, or PyTorch crashes.
        torch._C._ensureCUDADeviceGuardSet()
        dist.init_process_group("gloo")
    run(names, {name: partial(_run_case, name) for name in names})
    dist.destroy_process_group()
