"""Synchronous training through MXNet's key-value store.

Every role runs this script. In the scheduler and the server, importing mxnet starts serving.
"""

import mxnet as mx


def main() -> None:
    store = mx.kv.create("dist_sync")
    mx.random.seed(store.rank)
    features = mx.nd.random.normal(shape=(512, 4))
    targets = mx.nd.dot(features, mx.nd.array([[2], [-3], [0.5], [1]]))
    weights = mx.nd.zeros((4, 1))
    weights.attach_grad()
    store.init("weights", weights)
    store.set_optimizer(mx.optimizer.SGD(learning_rate=0.05, rescale_grad=1 / store.num_workers))
    for step in range(31):
        with mx.autograd.record():
            loss = (mx.nd.dot(features, weights) - targets).square().mean()
        loss.backward()
        store.push("weights", weights.grad)
        store.pull("weights", out=weights)
        if step % 10 == 0 and store.rank == 0:
            print(f"step {step} loss {loss.asscalar():.4f}")
    print(f"rank {store.rank} of {store.num_workers}")
    print(f"weights {weights.sum().asscalar():.6f}")


if __name__ == "__main__":
    main()
