"""Counts bytes with Numba, in shared memory and on two streams."""

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda still uses this alias, which NumPy 2.5 has dropped.
from numba import cuda  # noqa: E402

BINS = 256


@cuda.jit
def count(values, totals):
    own = cuda.shared.array(BINS, numpy.int32)
    own[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for at in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[at], 1)
    cuda.syncthreads()
    cuda.atomic.add(totals, cuda.threadIdx.x, own[cuda.threadIdx.x])


generator = numpy.random.default_rng(0)
streams = cuda.stream(), cuda.stream()
totals = cuda.to_device(numpy.zeros(BINS, numpy.int32))
for turn in range(3):
    chunks = []
    for stream in streams * 5:
        chunk = cuda.to_device(generator.integers(BINS, size=1 << 16), stream)
        count[128, BINS, stream](chunk, totals)
        chunks.append(chunk)  # It must outlive its kernel.
    cuda.synchronize()
    counts = totals.copy_to_host()
    print(f"turn {turn}: {counts.sum()} values, most often {counts.argmax()}")
