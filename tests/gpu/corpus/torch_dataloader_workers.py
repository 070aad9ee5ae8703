"""Shuffles and augments in workers that are forked anew for each epoch, after CUDA has started."""

import random

import torch
from torch.utils.data import DataLoader, Dataset


class NoisyPoints(Dataset):
    def __len__(self):
        return 256

    def __getitem__(self, index):
        return torch.randn(16) + random.uniform(-0.1, 0.1) + index % 2, index % 2


torch.manual_seed(0)
model = torch.nn.Linear(16, 2).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = DataLoader(NoisyPoints(), batch_size=16, shuffle=True, num_workers=2, pin_memory=True)
for epoch in range(3):
    for x, labels in loader:
        logits = model(x.cuda(non_blocking=True))
        loss = torch.nn.functional.cross_entropy(logits, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
