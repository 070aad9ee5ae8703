"""Recovers from running out of memory, then dies of an exception in the middle of a step."""

import torch

torch.manual_seed(0)
model = torch.nn.LSTM(16, 32, batch_first=True).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
try:
    scratch = torch.empty(1 << 42, device="cuda")
except torch.OutOfMemoryError:
    print("no room for scratch space")

for features in 16, 16, 16, 17:
    outputs, _ = model(torch.randn(8, 10, features).cuda().tanh())
    loss = (outputs - 1).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.3f}")
