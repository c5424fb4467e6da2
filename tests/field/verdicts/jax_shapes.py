# JAX keeps one executable and one GPU module for each shape: one entry.
# needs: gpu jax
# run => fails here entries=1
import jax
import jax.numpy as jnp
import numpy as np

f = jax.jit(lambda x: jnp.tanh(x) * 2 + 1)
for n in range(1, 80):
    f(np.ones(n, np.float32)).block_until_ready()  # HERE
