"""Follows Collatz sequences with lax.while_loop and lax.cond: the data decides what runs."""

import jax
from jax import lax


@jax.jit
def steps_to_one(start):
    def advance(state):
        number, steps = state
        return lax.cond(number % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, number), steps + 1

    return lax.while_loop(lambda state: state[0] != 1, advance, (start, 0))[1]


for start in 6, 7, 9, 25:
    print(f"{start} takes {steps_to_one(start)} steps")
