"""Trains a small vision transformer from timm, and keeps a moving average of its weights."""

import timm
import torch
from timm.utils import ModelEmaV3

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = timm.create_model("vit_tiny_patch16_224", img_size=64, depth=2, num_classes=10).cuda()
average = ModelEmaV3(model, decay=0.5)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images, labels = torch.randn(8, 3, 64, 64).cuda(), torch.arange(8).cuda()
for epoch in range(3):
    for _ in range(3):
        loss = torch.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        average.update(model)
    with torch.no_grad():
        correct = (average(images).argmax(dim=1) == labels).sum().item()
    print(f"epoch {epoch}: loss {loss.item():.2f}, {correct} correct")
