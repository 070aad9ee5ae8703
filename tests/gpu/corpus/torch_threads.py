"""Four threads each train a model of their own, so their backward passes overlap."""

import threading

import torch


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(40):
        loss = (model(x) - x.flip(1)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    losses[model] = loss.item()


torch.manual_seed(0)
x, losses = torch.randn(128, 32).cuda(), {}
models = [torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Tanh()).cuda() for _ in range(4)]
for _ in range(3):
    threads = [threading.Thread(target=train, args=[model]) for model in models]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(*(f"{losses[model]:.3f}" for model in models))
