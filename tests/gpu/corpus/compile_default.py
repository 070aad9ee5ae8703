"""Trains under torch.compile, through a graph break."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)


@torch.compile
def loss_of(x):
    loss = (model(x) - x).square().mean()
    if loss.isnan():
        raise ArithmeticError("the loss has diverged")
    return loss


batches = torch.randn(10, 32, 64).cuda()
for epoch in range(3):
    for x in batches:
        loss = loss_of(x)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
