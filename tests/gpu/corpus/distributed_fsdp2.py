"""One rank of training with FSDP2, which gathers each block's parameters as it needs them."""

import torch
from torch import distributed, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

distributed.init_process_group("nccl", device_id=torch.device("cuda:0"))
torch.manual_seed(0)
model = nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64)) for _ in range(3)))
policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
for module in (*model.cuda(), model):
    fully_shard(module, mp_policy=policy)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
batches = torch.randn(2, 3, 32, 64)[distributed.get_rank()].cuda()
for epoch in range(3):
    for x in batches:
        loss = (model(x) - x).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.2f}")
distributed.destroy_process_group()
