"""Trains a ResNet in bfloat16 on images that are augmented on the GPU."""

import torch
from torchvision import models
from torchvision.transforms import v2

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = models.resnet18(num_classes=10).cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
augment = v2.Compose(
    [v2.RandomCrop(64), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)]
)
images = torch.randint(256, (8, 3, 72, 72), dtype=torch.uint8).cuda()
labels = torch.arange(8).cuda()
for step in range(5):
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(augment(images)), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.1f}")
