"""One rank of data-parallel training that accumulates gradients over two batches."""

import torch
from torch import distributed, nn

distributed.init_process_group("nccl", device_id=torch.device("cuda:0"))
torch.manual_seed(distributed.get_rank())
layers = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64)).cuda()
model = nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
pairs = torch.randn(4, 2, 32, 64).cuda()
for epoch in range(3):
    for first, second in pairs:
        optimizer.zero_grad()
        with model.no_sync():
            (model(first) - first).square().mean().backward()
        loss = (model(second) - second).square().mean()
        loss.backward()
        optimizer.step()
    total = loss.detach()
    distributed.all_reduce(total)
    print(f"epoch {epoch}: loss {total.item() / distributed.get_world_size():.3f}")
distributed.destroy_process_group()
