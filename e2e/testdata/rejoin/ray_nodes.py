"""The driver kills the other node's raylet, and then runs a task on the node that takes its place."""

import os
import signal
import time

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def raylet_of_another_node(*known: str) -> tuple[str, int]:
    while not (others := [n["NodeID"] for n in ray.nodes() if n["Alive"] and n["NodeID"] not in known]):
        time.sleep(0.2)
    there = NodeAffinitySchedulingStrategy(others[0], soft=False)
    return others[0], ray.get(ray.remote(lambda: os.getppid()).options(scheduling_strategy=there).remote())


ray.init()
head = ray.get_runtime_context().get_node_id()
first, raylet = raylet_of_another_node(head)
os.kill(raylet, signal.SIGKILL)
raylet_of_another_node(head, first)
print("a new node ran a task")
