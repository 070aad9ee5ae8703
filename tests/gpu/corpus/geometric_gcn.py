"""Classifies the members of the karate club with a graph network from PyTorch Geometric."""

import torch
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GCN

torch.manual_seed(0)
club = KarateClub()[0].cuda()
model = GCN(club.num_features, hidden_channels=16, num_layers=2, out_channels=4).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
for epoch in range(3):
    for _ in range(10):
        logits = model(club.x, club.edge_index)
        loss = torch.nn.functional.cross_entropy(logits[club.train_mask], club.y[club.train_mask])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.2f}")
