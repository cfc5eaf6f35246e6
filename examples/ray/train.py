"""A stock Ray driver. tony has made each container a node, and runs this once, on the head."""

import numpy as np
import ray


class Shard:
    def __init__(self, seed: int) -> None:
        self.features = np.random.default_rng(seed).normal(size=(512, 4))
        self.targets = self.features @ np.array([2, -3, 0.5, 1])

    def node(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    def evaluate(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        error = self.features @ weights - self.targets
        return float((error**2).mean()), 2 * self.features.T @ error / len(error)


def main() -> None:
    ray.init()
    actor = ray.remote(num_cpus=1)(Shard)
    shards = [actor.remote(seed) for seed in range(int(ray.cluster_resources()["CPU"]))]
    print(f"{len(shards)} shards on {len(set(ray.get([shard.node.remote() for shard in shards])))} nodes")
    weights = np.zeros(4)
    for step in range(31):
        results = ray.get([shard.evaluate.remote(weights) for shard in shards])
        weights = weights - 0.05 * np.mean([gradient for _, gradient in results], axis=0)
        if step % 10 == 0:
            print(f"step {step} loss {np.mean([loss for loss, _ in results]):.4f}")


if __name__ == "__main__":
    main()
