# Correct: XLA compiles once, for seconds, and the steps are quick.
# needs: gpu jax flax
# run => passes entries=0
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

net = nn.Sequential([nn.Dense(1024), nn.relu, nn.Dense(1024)])
params = net.init(jax.random.key(0), jnp.ones((1, 1024)))
adam = optax.adam(1e-3)
state = adam.init(params)


@jax.jit
def step(params, state, x):
    loss, grads = jax.value_and_grad(lambda p: jnp.mean(net.apply(p, x) ** 2))(params)
    updates, state = adam.update(grads, state)
    return optax.apply_updates(params, updates), state, loss


for _ in range(150):
    params, state, loss = step(params, state, np.ones((32, 1024), "float32"))
    float(loss)
