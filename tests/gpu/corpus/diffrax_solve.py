"""Solves exponential decay with diffrax. Each term is a new function, and is compiled anew."""

import diffrax
import jax.numpy as jnp

terms = [diffrax.ODETerm(lambda t, y, _: -y) for _ in range(5)]
for _ in range(2):
    for scale, term in enumerate(terms, start=1):
        y = diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.1, jnp.ones(8) * scale).ys
    print(f"{float(y.sum()):.3f}")
