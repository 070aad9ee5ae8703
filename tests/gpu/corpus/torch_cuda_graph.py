"""Captures a whole training step in a CUDA graph, and replays it on new data."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 64))
optimizer = torch.optim.Adam(model.cuda().parameters(), capturable=True)
batches = torch.randn(50, 32, 64).cuda()
x = batches[0].clone()


def step():
    optimizer.zero_grad()
    loss = (model(x) - x).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


# A capture needs the libraries' handles and the optimizer's state to exist already.
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        step()
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for epoch in range(3):
    for batch in batches:
        x.copy_(batch)
        graph.replay()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
