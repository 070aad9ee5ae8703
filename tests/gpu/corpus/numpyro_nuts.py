"""Infers a mean and a scale with NumPyro's No-U-Turn sampler."""

import jax
import numpy
import numpyro
from numpyro import distributions, infer


def model(observed):
    mean = numpyro.sample("mean", distributions.Normal(0, 5))
    scale = numpyro.sample("scale", distributions.HalfNormal(2))
    numpyro.sample("observed", distributions.Normal(mean, scale), obs=observed)


observed = numpy.random.default_rng(0).normal(1.5, 1, size=20)
sampler = infer.NUTS(model, step_size=0.1, max_tree_depth=3)
mcmc = infer.MCMC(sampler, num_warmup=15, num_samples=15, progress_bar=False)
for seed in range(2):
    mcmc.run(jax.random.key(seed), observed)
    samples = jax.device_get(mcmc.get_samples())
    print(f"seed {seed}: mean {samples['mean'].mean():.1f}, scale {samples['scale'].mean():.1f}")
