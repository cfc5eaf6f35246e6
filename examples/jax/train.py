"""A stock multi-process JAX script: one array of data is spread over every process's devices."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def loss_of(weights: jax.Array, features: jax.Array) -> jax.Array:
    targets = features @ np.array([2, -3, 0.5, 1], dtype="float32")
    return ((features @ weights - targets) ** 2).mean()


def main() -> None:
    jax.distributed.initialize()
    rank = jax.process_index()
    by_row = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))
    shard = np.random.default_rng(rank).normal(size=(512, 4)).astype("float32")
    features = jax.make_array_from_process_local_data(by_row, shard)
    weights = np.zeros(4, dtype="float32")
    evaluate = jax.jit(jax.value_and_grad(loss_of))
    for step in range(31):
        loss, gradient = evaluate(weights, features)
        weights -= 0.05 * np.asarray(gradient)
        if step % 10 == 0 and rank == 0:
            print(f"step {step} loss {float(loss):.4f}")
    print(f"rank {rank} of {jax.process_count()}")
    print(f"weights {weights.sum():.6f}")


if __name__ == "__main__":
    main()
