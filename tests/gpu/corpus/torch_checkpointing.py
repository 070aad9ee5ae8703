"""Recomputes activations in both of PyTorch's ways, then saves and reloads the model."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
model = nn.Sequential(
    *(nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Dropout(0.1)) for _ in range(4))
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
batches = torch.randn(8, 32, 64).cuda()
for reentrant in False, True, False:
    for batch in batches:
        x = batch.clone().requires_grad_()
        for block in model:
            x = x + checkpoint(block, x, use_reentrant=reentrant)
        loss = x.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    torch.save(model.state_dict(), "model.pt")
    model.load_state_dict(torch.load("model.pt"))
    print(f"reentrant {reentrant}: loss {loss.item():.3f}")
