"""Trains a transformer layer in float16, with a gradient scaler and a fused optimizer."""

import torch

torch.manual_seed(0)
model = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
scaler = torch.amp.GradScaler()
batches = torch.randn(8, 16, 32, 64).cuda()
for epoch in range(3):
    for x in batches:
        with torch.autocast("cuda", torch.float16):
            loss = torch.nn.functional.mse_loss(model(x), x.flip(1))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
    print(f"epoch {epoch}: loss {loss.item():.2f}, scale {scaler.get_scale()}")
