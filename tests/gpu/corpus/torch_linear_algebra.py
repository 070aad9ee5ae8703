"""Calls cuSOLVER, cuFFT and cuSPARSE through PyTorch, and takes a Hessian."""

import torch

torch.manual_seed(0)
x = torch.randn(256, 48, dtype=torch.float64).cuda()
covariance = x.T.cov()
print(f"variance {covariance.trace().item():.3f}")
hessian = torch.autograd.functional.hessian(lambda w: (x @ w).logsumexp(0), x[0] / 48)
results = {
    "determinant": torch.linalg.cholesky(covariance).diagonal().prod(),
    "eigenvalue": torch.linalg.eigvalsh(covariance)[-1],
    "pivot": torch.linalg.qr(x).R[0, 0].abs(),
    "frequency": torch.fft.rfft2(x).abs().max(),
    "sparse product": ((x * (x > 1)).to_sparse_csr() @ covariance).mean(),
    "quantile": x.quantile(0.9),
    "curvature": hessian.trace(),
}
for name, value in results.items():
    print(f"{name} {value.item():.3f}")
