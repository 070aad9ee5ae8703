"""Stands for NCCL in test programs: it drives tests/doubles/fake_nccl.cpp."""

import ctypes
from collections import Counter

from support import fake_cuda as cuda

KERNEL = "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE"
SYMMETRIC_KERNEL = "ncclSymkDevKernel_AllReduce_AGxLL_R_sum_f32(ncclSymkDevWorkArgsStorage<4096ul>)"


class Call(ctypes.Structure):
    _fields_ = (
        ("function", ctypes.c_char_p),
        ("count", ctypes.c_size_t),
        ("data_type", ctypes.c_char_p),
        ("sequence", ctypes.c_uint64),
        ("stream", ctypes.c_uint32),
        ("captured", ctypes.c_bool),
    )


class Plan(ctypes.Structure):
    _fields_ = (
        ("communicator", ctypes.c_void_p),
        ("kernel", ctypes.POINTER(cuda.Operation)),
        ("announced", ctypes.c_bool),
    )


def library():
    return cuda.load("libfake_nccl.so")


def group_start():
    library().fake_nccl_group_start()


def group_end(*plans):
    library().fake_nccl_group_end(*as_arguments(plans))


def as_arguments(plans):
    return (Plan * len(plans))(*plans), ctypes.c_size_t(len(plans))


class Communicator:
    def __init__(self, release="2.28", *, id=0xABC, rank=0, ranks=4, stream=7, blocking=True):
        self._nccl = library()
        self._nccl.fake_nccl_init.restype = ctypes.c_void_p
        version = 4 if release == "2.27" else 5
        self._self = ctypes.c_void_p(
            self._nccl.fake_nccl_init(version, ctypes.c_uint64(id), rank, ranks, blocking)
        )
        self._release = release
        self._stream = stream
        self._sequences = Counter()

    def call(self, function="AllReduce", count=256, data_type="ncclFloat32", **kernel):
        self.group((function, count, data_type), **kernel)

    def group(self, *calls, nested=False, name=KERNEL, capture_as=0, **kernel):
        """With `nested`, each call has a further group around it, as in PyTorch."""
        functions = [function for function, *_ in calls]
        plans = [self.plan(*functions, name=name, node=capture_as, **kernel)] if name else []
        if len(calls) == 1 and not nested:
            return self.enqueue(*calls[0], plans=plans, captured=bool(capture_as))
        group_start()
        for call in calls:
            if nested:
                group_start()
            self.enqueue(*call, captured=bool(capture_as))
            if nested:
                group_end()
        return group_end(*plans)

    def enqueue(self, function, count, data_type="ncclFloat32", *, plans=(), captured=False):
        sequence = self._sequences[function]
        self._sequences[function] += 1
        call = Call(function.encode(), count, data_type.encode(), sequence, self._stream, captured)
        self._nccl.fake_nccl_call(self._self, ctypes.byref(call), *as_arguments(plans))

    def plan(self, *functions, name=KERNEL, **kernel):
        """The kernel for calls of these functions."""
        only_broadcasts = set(functions) == {"Broadcast"}
        silent = name == SYMMETRIC_KERNEL or (only_broadcasts and self._release >= "2.29")
        operation = cuda.operation(name, **{"stream": self._stream, **kernel})
        return Plan(self._self, ctypes.pointer(operation), not silent)

    def late_child(self):
        self._nccl.fake_nccl_late_child(self._self)

    def destroy(self):
        self._nccl.fake_nccl_destroy(self._self)
