"""A DistributedDataParallel script that resumes from a checkpoint on HDFS.

However often it is restarted, and with however many ranks, it ends with the same weights, bit for bit.
"""

import argparse
import contextlib
import hashlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, Optional

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

# Each step's batch has this many shards, which the ranks share out. It is also the most ranks.
SHARDS = 6


def load(path: str) -> Optional[dict[str, Any]]:
    """Returns the checkpoint, or None if there is none yet. An outage is never taken for that."""
    data = subprocess.check_output(["tony", "fs", "cat", "--if-exists", path])
    return torch.load(io.BytesIO(data), map_location="cpu") if data else None


def save(state: dict[str, Any], path: str) -> subprocess.Popen[bytes]:
    """Starts an upload, which replaces the checkpoint whole or not at all."""
    torch.save(state, "upload.pt")  # not a pipe, which a crash would cut short unnoticed
    return subprocess.Popen(["tony", "fs", "put", "--force", "upload.pt", path])


def make_shard(step: int, shard: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The data depends on the step alone, so a checkpoint need not hold a loader's position."""
    generator = torch.Generator().manual_seed(step * SHARDS + shard)
    features = torch.randn(32, 8, generator=generator, dtype=torch.float64)
    return features, features[:, :1].sin() + features[:, 1:2] * features[:, 2:3]


def add_up(_: object, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(lambda done: done.value()[0])


def add_exactly(model: DistributedDataParallel) -> None:
    """Rounds gradients so that their sum is the same in any order. Resuming does not need this."""
    for parameter in model.parameters():
        parameter.register_hook(lambda gradient: (gradient * 2**32).round() / 2**32)
    model.register_comm_hook(None, add_up)  # DDP would divide by the number of ranks


def compute_gradients(model: DistributedDataParallel, step: int) -> float:
    """Returns this rank's part of the loss."""
    shards, total = range(dist.get_rank(), SHARDS, dist.get_world_size()), 0.0
    for shard in shards:
        features, targets = make_shard(step, shard)
        with contextlib.nullcontext() if shard == shards[-1] else model.no_sync():
            loss = nn.functional.mse_loss(model(features), targets) / SHARDS
            loss.backward()
        total += loss.item()
    return total


def train(checkpoint: str, steps: int, every: int, pause: float) -> bool:
    """Returns whether it has done every step."""
    chief = dist.get_rank() == 0
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1)).double()
    model = DistributedDataParallel(network)
    add_exactly(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    step, found = 0, [load(checkpoint) if chief else None]
    dist.broadcast_object_list(found)
    if state := found[0]:
        step = state["step"]
        network.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} starts after step {step}")

    def upload() -> subprocess.Popen[bytes]:
        state = {"step": step, "model": network.state_dict(), "optimizer": optimizer.state_dict()}
        return save(state, checkpoint)

    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    uploading, stopping = None, False
    while step < steps and not stopping:
        optimizer.zero_grad()
        loss = compute_gradients(model, step)
        optimizer.step()
        step += 1
        time.sleep(pause)
        # The signal reaches each rank at its own time, and all must stop after the same step.
        totals = torch.tensor([loss, float(terminated.is_set())])
        dist.all_reduce(totals)
        stopping = bool(totals[1])
        Path(os.environ["TONY_PROGRESS_FILE"]).write_text(f"{step}\n")
        if chief and (step == 1 or step % every == 0):
            print(f"step {step} loss {totals[0]:.4f}")
            # While HDFS is away, one upload waits or fails, and training goes on.
            if uploading is None or uploading.poll() is not None:
                uploading = upload()

    if chief:
        if uploading:
            uploading.wait()
        if upload().wait() != 0:
            sys.exit(f"step {step} was not saved")
        weights = nn.utils.parameters_to_vector(network.parameters()).detach().numpy()
        print(f"saved step {step}, weights {hashlib.sha256(weights.tobytes()).hexdigest()}")
    dist.barrier()  # no rank's exit may end the job before that
    return step >= steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", required=True, help="a file, as tony fs names it")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--every", type=int, default=100, help="steps between checkpoints")
    parser.add_argument("--pause", type=float, default=0, help="seconds to add to each step")
    args = parser.parse_args()

    torch.set_num_threads(1)  # threads too would change the order of a sum
    dist.init_process_group("gloo")
    if dist.get_world_size() > SHARDS:
        sys.exit(f"there are more ranks than the {SHARDS} shards; raise SHARDS")
    finished = train(args.checkpoint, args.steps, args.every, args.pause)
    dist.destroy_process_group()
    sys.exit(0 if finished else 128 + signal.SIGTERM)


if __name__ == "__main__":
    main()
