"""A stock Horovod script for TensorFlow. It needs no horovodrun, MPI or driver."""

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf


def main() -> None:
    hvd.init()
    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices(gpus[hvd.local_rank()], "GPU")
    features = np.random.default_rng(hvd.rank()).normal(size=(512, 4)).astype("float32")
    targets = features @ np.array([[2], [-3], [0.5], [1]], dtype="float32")
    weights = tf.Variable(tf.random.normal((4, 1), seed=hvd.rank()))
    hvd.broadcast_variables([weights], root_rank=0)
    for step in range(31):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
        (gradient,) = hvd.DistributedGradientTape(tape).gradient(loss, [weights])
        weights.assign_sub(0.05 * gradient)
        if step % 10 == 0 and hvd.rank() == 0:
            print(f"step {step} loss {loss.numpy():.4f}")
    print(f"rank {hvd.rank()} of {hvd.size()}")
    print(f"weights {weights.numpy().sum():.6f}")


if __name__ == "__main__":
    main()
