"""ParameterServerStrategy: the chief hands out steps, workers run them, and the ps holds the weights.

Containers share no disk, so the chief passes the weights to the evaluator with tony fs.
"""

import argparse
import os
import subprocess
import time

import numpy as np
import tensorflow as tf

TRUTH = np.array([[2], [-3], [0.5], [1]], dtype="float32")


def serve(resolver: tf.distribute.cluster_resolver.ClusterResolver) -> None:
    """Never returns. tony stops the workers and the ps when the tracked tasks are done."""
    server = tf.distribute.Server(
        resolver.cluster_spec(), job_name=resolver.task_type, task_index=resolver.task_id, protocol="grpc"
    )
    server.join()


def coordinate(resolver: tf.distribute.cluster_resolver.ClusterResolver, checkpoint: str) -> None:
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        weights = tf.Variable(tf.zeros((4, 1)))

    def replica_step() -> tf.Tensor:
        features = tf.random.normal((64, 4))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ (weights - TRUTH)))
        weights.assign_sub(0.05 * tape.gradient(loss, weights))
        return loss

    train_step = tf.function(lambda: strategy.run(replica_step))
    losses = [coordinator.schedule(train_step) for _ in range(61)]
    coordinator.join()
    for step in range(0, len(losses), 20):
        print(f"step {step} loss {losses[step].fetch():.4f}")
    print(f"the weights are on {weights.device}")
    np.save("weights.npy", weights.numpy())
    subprocess.run(["tony", "fs", "put", "weights.npy", checkpoint], check=True)


def evaluate(checkpoint: str) -> None:
    while subprocess.run(["tony", "fs", "get", checkpoint, "weights.npy"], capture_output=True).returncode:
        time.sleep(1)
    print(f"largest error {np.abs(np.load('weights.npy') - TRUTH).max():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", required=True, help="a folder on HDFS")
    checkpoint = f"{parser.parse_args().checkpoints}/{os.environ['JOB_ID']}.npy"
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type == "chief":
        coordinate(resolver, checkpoint)
    elif resolver.task_type == "evaluator":
        evaluate(checkpoint)
    else:
        serve(resolver)


if __name__ == "__main__":
    main()
