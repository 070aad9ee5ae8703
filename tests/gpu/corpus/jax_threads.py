"""Four threads call one compiled function, each with arrays of its own."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy


@jax.jit
def refine(x, weights):
    # Enough layers that XLA runs them as a CUDA graph.
    for _ in range(8):
        x = jax.nn.standardize(jnp.tanh(x @ weights))
    return x


def serve(seed):
    x = jnp.asarray(numpy.random.default_rng(seed).normal(size=(64, 128)))
    weights = 0.1 * jnp.eye(128)
    for _ in range(100):
        x = refine(x, weights)
    return f"{jnp.abs(x).mean():.2f}"


print(serve(0))
with ThreadPoolExecutor(4) as pool:
    print(*pool.map(serve, range(8)))
