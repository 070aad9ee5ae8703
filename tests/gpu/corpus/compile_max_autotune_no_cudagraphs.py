"""Scores queries against keys with a function that torch.compile has tuned."""

import torch


@torch.compile(mode="max-autotune-no-cudagraphs")
def confidence(queries, keys):
    return (queries @ keys).softmax(dim=1).amax(dim=1)


torch.manual_seed(0)
keys = torch.randn(32, 32).cuda()
for turn, batches in enumerate(torch.randn(3, 20, 16, 32).cuda()):
    scores = torch.cat([confidence(queries, keys) for queries in batches])
    print(f"turn {turn}: {scores.mean().item():.2f}")
