"""Takes a softmax with a Triton kernel that is tuned at its first call."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=["columns"])
@triton.jit
def softmax(source, target, columns: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, columns)
    row = tl.load(source + at)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + at, powers / tl.sum(powers, axis=0))


torch.manual_seed(0)
for turn, batches in enumerate(torch.randn(3, 20, 64, 512).cuda()):
    results = torch.empty_like(batches)
    for x, y in zip(batches, results, strict=True):
        softmax[(len(x),)](x, y, columns=512)
    print(f"turn {turn}: largest share {results.max().item():.3f}")
