# A Flax network is trained and evaluated. The evaluation is compiled after the first epoch.
# needs: gpu jax flax optax
# run => passes entries=5
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState


class Network(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.gelu(nn.LayerNorm()(nn.Dense(256)(x)))
        return nn.Dense(10)(x)


@jax.jit
def train_step(state, x, y):
    def loss_of(params):
        logits = state.apply_fn({"params": params}, x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    loss, grads = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=grads), loss


@jax.jit
def accuracy(state, x, y):
    return jnp.mean(state.apply_fn({"params": state.params}, x).argmax(-1) == y)


rng = np.random.default_rng(0)
features = rng.normal(size=(4096, 64)).astype(np.float32)
labels = rng.integers(10, size=4096).astype(np.int32)
network = Network()
params = network.init(jax.random.key(0), features[:64])["params"]
state = TrainState.create(apply_fn=network.apply, params=params, tx=optax.adamw(1e-3))
for epoch in range(8):
    for rows in rng.permutation(len(features)).reshape(-1, 64):
        state, loss = train_step(state, features[rows], labels[rows])
    print(epoch, float(loss), float(accuracy(state, features[:512], labels[:512])))
