"""The only worker is killed halfway, so the weights come right only if it rejoins the same chief and ps."""

import os
import signal
import sys
import time
from pathlib import Path

import tensorflow as tf

worker_pid, done = Path(sys.argv[1], "worker"), Path(sys.argv[1], "done")
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    if resolver.task_type == "worker":
        worker_pid.write_text(str(os.getpid()))
    server = tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, "grpc")
    while resolver.task_type == "ps" or not done.exists():
        time.sleep(0.1)
    os._exit(0)

strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    weight = tf.Variable(0.0)
step = tf.function(lambda: strategy.run(lambda: weight.assign_sub(0.1 * (weight - 3)).read_value()))
for half in range(2):
    if half:
        os.kill(int(worker_pid.read_text()), signal.SIGKILL)
    for _ in range(30):
        coordinator.schedule(step)
    coordinator.join()
    print(f"weight {weight.numpy():.2f}", flush=True)
done.touch()
os._exit(0)
