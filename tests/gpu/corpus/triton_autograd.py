"""Trains through an activation whose forward and backward passes are Triton kernels."""

import torch
import triton
import triton.language as tl


@triton.jit
def squared_relu(source, target, width: tl.constexpr):
    at = tl.program_id(0) * width + tl.arange(0, width)
    positive = tl.maximum(tl.load(source + at), 0.0)
    tl.store(target + at, positive * positive)


@triton.jit
def squared_relu_gradient(source, upstream, target, width: tl.constexpr):
    at = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(target + at, 2 * tl.maximum(tl.load(source + at), 0.0) * tl.load(upstream + at))


class SquaredReLU(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        y = torch.empty_like(x)
        squared_relu[(len(x),)](x, y, x.shape[1])
        return y

    @staticmethod
    def backward(context, upstream):
        (x,) = context.saved_tensors
        gradient = torch.empty_like(x)
        squared_relu_gradient[(len(x),)](x, upstream.contiguous(), gradient, x.shape[1])
        return gradient


torch.manual_seed(0)
layer, x = torch.nn.Linear(64, 64).cuda(), torch.randn(128, 64).cuda()
optimizer = torch.optim.SGD(layer.parameters(), lr=0.2)
for epoch in range(3):
    for _ in range(10):
        loss = (SquaredReLU.apply(layer(x)) - x.relu()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
