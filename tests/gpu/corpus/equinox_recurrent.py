"""Trains an Equinox GRU to sum a sequence."""

import equinox
import jax
import numpy
import optax


class Summer(equinox.Module):
    cell: equinox.nn.GRUCell
    head: equinox.nn.Linear

    def __call__(self, sequence):
        start = jax.numpy.zeros(self.cell.hidden_size)
        last, _ = jax.lax.scan(lambda state, x: (self.cell(x, state), None), start, sequence)
        return self.head(last)


@equinox.filter_jit
def step(model, state, x):
    def loss_of(model):
        return ((jax.vmap(model)(x) - x.sum(axis=1)) ** 2).mean()

    loss, gradients = equinox.filter_value_and_grad(loss_of)(model)
    updates, state = sgd.update(gradients, state)
    return equinox.apply_updates(model, updates), state, loss


key = jax.random.key(0)
model = Summer(equinox.nn.GRUCell(2, 16, key=key), equinox.nn.Linear(16, 2, key=key))
sgd = optax.sgd(0.05)
state = sgd.init(equinox.filter(model, equinox.is_array))
batches = numpy.random.default_rng(0).normal(size=(10, 32, 6, 2)).astype("float32")
for epoch in range(3):
    for x in batches:
        model, state, loss = step(model, state, x)
    print(f"epoch {epoch}: loss {loss:.2f}")
