"""Trains a classifier with batch norm and dropout in Flax's nnx."""

import jax
import numpy
import optax
from flax import nnx


class Classifier(nnx.Module):
    def __init__(self, rngs):
        self.hidden = nnx.Linear(32, 64, rngs=rngs)
        self.norm = nnx.BatchNorm(64, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(64, 4, rngs=rngs)

    def __call__(self, x):
        return self.head(self.dropout(jax.nn.relu(self.norm(self.hidden(x)))))


@nnx.jit
def step(model, optimizer, x, labels):
    def loss_of(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(x), labels).mean()

    loss, gradients = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, gradients)
    return loss


model = Classifier(nnx.Rngs(0))
optimizer = nnx.Optimizer(model, optax.sgd(0.1, momentum=0.9), wrt=nnx.Param)
batches = numpy.random.default_rng(0).normal(size=(20, 64, 32)).astype("float32")
for epoch in range(3):
    for x in batches:
        loss = step(model, optimizer, x, x[:, :4].argmax(axis=1))
    print(f"epoch {epoch}: loss {loss:.2f}")
