"""Trains an MLP with Flax's linen. XLA updates its CUDA graph in place between steps."""

import jax
import optax
from flax import linen

model = linen.Sequential(
    [linen.Dense(2048), linen.gelu, linen.Dense(2048), linen.gelu, linen.Dense(1)]
)
x = jax.random.normal(jax.random.key(0), (1024, 512))
weights, adam = model.init(jax.random.key(1), x), optax.adam(1e-3)


@jax.jit
def step(weights, state):
    updates, state = adam.update(
        jax.grad(lambda w: (model.apply(w, x) ** 2).mean())(weights), state
    )
    return optax.apply_updates(weights, updates), state


state = adam.init(weights)
for epoch in range(2):
    for _ in range(100):
        weights, state = step(weights, state)
    last_layer = jax.device_get(weights["params"]["layers_4"]["kernel"])
    print(f"epoch {epoch}: mean weight {abs(last_layer).mean():.3f}")
