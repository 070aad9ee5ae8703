"""Checks a solver with no jit at all, finds it too coarse, and exits with code 3."""

import sys

import jax.numpy as jnp

matrix = 4 * jnp.eye(64) + jnp.eye(64, k=1) + jnp.eye(64, k=-1)
for turns in 2, 5:
    target = jnp.fft.fft(jnp.ones(64).cumsum()).real
    guess = jnp.zeros(64)
    for _ in range(turns):
        guess += (target - matrix @ guess) / 4
    error = float(jnp.abs(guess - jnp.linalg.solve(matrix, target)).max())
    print(f"error after {turns} turns: {error:.1f}")
if error > 1e-3:
    sys.exit(3)
