"""Trains with torch.compile's CUDA graphs, one for each direction."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.SiLU(), torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.cuda().parameters(), lr=0.5)
loss_of = torch.compile(lambda x: (model(x) - x).square().mean(), mode="reduce-overhead")
batches = torch.randn(20, 32, 64).cuda()
for epoch in range(3):
    for x in batches:
        optimizer.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()
        loss = loss_of(x)
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
