"""MultiWorkerMirroredStrategy, which finds its peers in TF_CONFIG. Each worker trains on its own shard."""

import os

import numpy as np
import tensorflow as tf


def main() -> None:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    rank, size = strategy.cluster_resolver.task_id, strategy.num_replicas_in_sync
    features = np.random.default_rng(rank).normal(size=(512, 4)).astype("float32")
    targets = features @ np.array([[2], [-3], [0.5], [1]], dtype="float32")
    with strategy.scope():
        weights = tf.Variable(tf.zeros((4, 1)), aggregation=tf.VariableAggregation.SUM)

    def replica_step() -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets)) / size
        weights.assign_sub(0.05 * tape.gradient(loss, weights))  # summed over the workers
        return loss

    train_step = tf.function(lambda: strategy.reduce("SUM", strategy.run(replica_step), axis=None))
    for step in range(31):
        loss = train_step()
        if step % 10 == 0 and rank == 0:
            print(f"step {step} loss {loss.numpy():.4f}")
    print(f"rank {rank} of {size}")
    print(f"weights {weights.numpy().sum():.6f}")
    if rank == 0:
        np.save(os.path.join(os.environ["TONY_OUTPUT_DIR"], "weights.npy"), weights.numpy())


if __name__ == "__main__":
    main()
