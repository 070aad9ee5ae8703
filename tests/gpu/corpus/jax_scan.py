"""Steps a chain of springs with lax.scan, and differentiates through it."""

import jax
import jax.numpy as jnp


def final_energy(stiffness, positions):
    @jax.checkpoint
    def advance(state, _):
        positions, speeds = state
        pull = jnp.roll(positions, 1) + jnp.roll(positions, -1) - 2 * positions
        speeds += 0.05 * stiffness * pull
        return (positions + 0.05 * speeds, speeds), None

    (_, speeds), _ = jax.lax.scan(advance, (positions, jnp.zeros_like(positions)), length=50)
    return (speeds**2).mean()


energy_and_slope = jax.jit(jax.value_and_grad(final_energy))
positions = jnp.sin(jnp.arange(4096.0))
for stiffness in 1.0, 2.0, 3.0, 4.0:
    energy, slope = energy_and_slope(stiffness, positions)
    print(f"stiffness {stiffness}: energy {energy:.3f}, slope {slope:.3f}")
