"""Fits a Gaussian process with GPyTorch, and predicts from it."""

import gpytorch
import torch


class Process(gpytorch.models.ExactGP):
    def __init__(self, x, y):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean = gpytorch.means.ConstantMean()
        self.covariance = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.covariance(x))


torch.manual_seed(0)
x = torch.linspace(0, 6, 100).cuda()
y = x.sin() + 0.1 * torch.randn_like(x)
model = Process(x, y).cuda()
evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for step in range(6):
    loss = -evidence(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.2f}")
with torch.no_grad():
    prediction = model.eval()(torch.tensor([1.5]).cuda())
    print(f"{prediction.mean.item():.2f} with a deviation of {prediction.stddev.item():.2f}")
