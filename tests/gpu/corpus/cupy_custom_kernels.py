"""Runs Lloyd's clustering in one dimension with raw, fused and reduction kernels of CuPy."""

import cupy
import numpy

assign = cupy.RawKernel(
    """
    extern "C" __global__ void assign(const double* x, const double* centres, int* labels) {
        const int at = blockIdx.x * blockDim.x + threadIdx.x;
        labels[at] = fabs(x[at] - centres[1]) < fabs(x[at] - centres[0]);
    }""",
    "assign",
)
sum_where = cupy.ReductionKernel(
    "float64 x, bool chosen", "float64 y", "chosen ? x : 0.0", "a + b", "y = a", "0", "sum_where"
)


@cupy.fuse()
def squared_distance(x, y):
    return (x - y) * (x - y)


x = cupy.asarray(numpy.random.default_rng(0).exponential(size=64 * 256))
centres, labels = cupy.asarray([0.0, 0.5]), cupy.empty(len(x), cupy.int32)
for turn in range(6):
    assign((64,), (256,), (x, centres, labels))
    for label in 0, 1:
        chosen = labels == label
        centres[label] = sum_where(x, chosen) / chosen.sum()
    print(f"turn {turn}: {float(squared_distance(x, centres[labels]).mean()):.4f}")
