"""Clips each example's gradient with vmap, as private training does."""

import jax
import jax.numpy as jnp


def loss_of(weights, x, label):
    return jax.nn.softplus(-label * (x @ weights))


@jax.jit
def step(weights, x, labels):
    per_example = jax.vmap(jax.value_and_grad(loss_of), in_axes=(None, 0, 0))
    losses, gradients = per_example(weights, x, labels)
    norms = jnp.linalg.norm(gradients, axis=1, keepdims=True)
    return weights - (gradients / jnp.maximum(norms, 1)).mean(axis=0), jnp.median(losses)


x = jax.random.normal(jax.random.key(0), (256, 16))
labels, weights = jnp.sign(x[:, 0]), jnp.zeros(16)
for epoch in range(3):
    for _ in range(50):
        weights, loss = step(weights, x, labels)
    print(f"epoch {epoch}: median loss {loss:.3f}")
