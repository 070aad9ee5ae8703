"""Serves a layer whose matrix product torch.compile has tuned, from a CUDA graph."""

import torch

torch.manual_seed(0)
layer = torch.nn.Sequential(torch.nn.Linear(32, 32, bias=False), torch.nn.LayerNorm(32)).cuda()
compiled = torch.compile(layer, mode="max-autotune")
with torch.no_grad():
    for turn, batches in enumerate(torch.randn(3, 20, 32, 32).cuda()):
        means = [compiled(x).abs().mean() for x in batches]
        print(f"turn {turn}: {torch.stack(means).mean().item():.2f}")
