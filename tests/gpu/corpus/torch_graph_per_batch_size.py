"""Captures a graph when a batch size is first seen, in one memory pool, as engines do."""

from functools import cache

import torch

torch.manual_seed(0)
torch.set_grad_enabled(False)
model = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda().eval()
requests = torch.randn(8, 16, 64).cuda()
pool = torch.cuda.graph_pool_handle()


@cache
def graph_for(size):
    graph, x = torch.cuda.CUDAGraph(), requests[:size].clone()
    model(x)  # Loads this size's kernels, which a capture must not do.
    with torch.cuda.graph(graph, pool=pool):
        y = model(x)
    return graph, x, y


for size in 8, 4, 8, 1, 2, 4, 1:
    graph, x, y = graph_for(size)
    x.copy_(requests[:size])
    for _ in range(10):
        graph.replay()
        x.copy_(y)
    print(f"batch of {size}: {x.abs().mean().item():.3f}")
