"""Decodes against a cache that is donated to each step, and so is updated in place."""

from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, donate_argnames="cache")
def decode(cache, token, position):
    cache = cache.at[position].set(token)
    attention = jax.nn.softmax(cache @ token, where=jnp.arange(len(cache)) <= position)
    return cache, jnp.cos(jnp.roll(attention @ cache, 1) + position)


for request in range(3):
    cache, token = jnp.zeros((256, 64)), jnp.linspace(0, request + 1, 64)
    for position in range(200):
        donated = cache
        cache, token = decode(cache, token, position)
    print(f"request {request}: {token.mean():.2f}, donated: {donated.is_deleted()}")
