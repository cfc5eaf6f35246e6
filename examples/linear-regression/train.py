"""Data-parallel linear regression with nothing but Python's standard library.

Each worker holds its own shard of the data. At every step the workers average their gradients
through worker 0, so all of them keep the same weights.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import socket
import time
from typing import TextIO

TRUE_WEIGHTS = [2.0, -3.0, 0.5, 1.0]

Vector = list[float]
Sample = tuple[Vector, float]


class Group:
    """The workers that tony started, joined in a star around worker 0."""

    def __init__(self) -> None:
        config = json.loads(os.environ["TF_CONFIG"])
        workers = config["cluster"]["worker"]
        self.rank: int = config["task"]["index"]
        self.size = len(workers)
        host, port = workers[0].rsplit(":", 1)
        if self.rank == 0:
            with socket.create_server(("", int(port))) as server:
                links = [server.accept()[0] for _ in workers[1:]]
        else:
            links = [connect(host, int(port))]
        self.peers = [link.makefile("rw") for link in links]

    def average(self, values: Vector) -> Vector:
        """Return the mean of every worker's values."""
        if self.rank != 0:
            send(self.peers[0], values)
            return receive(self.peers[0])
        everyone = [values, *map(receive, self.peers)]
        mean = [sum(column) / self.size for column in zip(*everyone)]
        for peer in self.peers:
            send(peer, mean)
        return mean


def connect(host: str, port: int) -> socket.socket:
    """Wait for worker 0, which starts at the same moment as the others."""
    deadline = time.monotonic() + 60
    while True:
        try:
            return socket.create_connection((host, port))
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def send(peer: TextIO, values: Vector) -> None:
    print(json.dumps(values), file=peer, flush=True)


def receive(peer: TextIO) -> Vector:
    line = peer.readline()
    if not line:
        raise ConnectionError("connection closed by another worker")
    values: Vector = json.loads(line)
    return values


def predict(weights: Vector, features: Vector) -> float:
    return sum(w * x for w, x in zip(weights, features))


def make_shard(rank: int, count: int) -> list[Sample]:
    generator = random.Random(rank)
    rows = [[generator.gauss(0, 1) for _ in TRUE_WEIGHTS] for _ in range(count)]
    return [(row, predict(TRUE_WEIGHTS, row) + generator.gauss(0, 0.1)) for row in rows]


def loss_and_gradient(weights: Vector, shard: list[Sample]) -> Vector:
    """Return the mean squared error, followed by its gradient."""
    totals = [0.0] * (1 + len(weights))
    for features, target in shard:
        error = predict(weights, features) - target
        terms = [error * error, *(2 * error * x for x in features)]
        totals = [total + term for total, term in zip(totals, terms)]
    return [total / len(shard) for total in totals]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--learning-rate", type=float, default=0.05)
    args = parser.parse_args()

    group = Group()
    shard = make_shard(group.rank, 500)
    weights = [0.0] * len(TRUE_WEIGHTS)
    for step in range(args.steps + 1):
        loss, *gradient = group.average(loss_and_gradient(weights, shard))
        weights = [w - args.learning_rate * g for w, g in zip(weights, gradient)]
        if group.rank == 0 and step % 10 == 0:
            print(f"step {step} loss {loss:.4f}")
    print("weights", " ".join(f"{w:.6f}" for w in weights))


if __name__ == "__main__":
    main()
