"""Trains while a spawned process scores each snapshot on the same GPU."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch


def main():
    torch.manual_seed(0)
    x = torch.randn(256, 8).cuda()
    weights = torch.zeros(8).cuda().requires_grad_()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for epoch in range(3):
            for _ in range(10):
                (gradient,) = torch.autograd.grad((x @ weights - x[:, 0]).square().mean(), weights)
                weights.data -= 0.05 * gradient
            print(f"epoch {epoch}: norm {pool.submit(score, weights.tolist()).result():.3f}")


def score(weights):
    return torch.tensor(weights).cuda().norm().item()


if __name__ == "__main__":
    main()
