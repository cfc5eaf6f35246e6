"""A stock DistributedDataParallel script, for plain python or for torchrun.

Each rank trains a small network on its own shard, on a GPU if it has one.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def make_shard(rank: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    features = torch.randn(512, 8, generator=torch.Generator().manual_seed(rank))
    targets = features[:, :1].sin() + features[:, 1:2] * features[:, 2:3]
    return features.to(device), targets.to(device)


def train(steps: int, device: torch.device, save: str) -> None:
    rank = dist.get_rank()
    features, targets = make_shard(rank, device)
    torch.manual_seed(rank)  # the ranks start apart, and DDP gives them all rank 0's weights
    network = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 1)).to(device)
    model = DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in range(steps + 1):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(features), targets)
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            total = loss.detach().clone()
            dist.all_reduce(total)
            if rank == 0:
                # One write for each line, here and below, since torchrun's ranks share their stdout.
                print(f"step {step} loss {total.item() / dist.get_world_size():.4f}\n", end="")
    print(f"rank {rank} of {dist.get_world_size()}\n", end="")
    print(f"weights {sum(p.sum().item() for p in model.parameters()):.6f}\n", end="")
    if rank == 0 and save:
        torch.save(network.state_dict(), os.path.join(save, "model.pt"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--save", default=os.environ.get("TONY_OUTPUT_DIR", ""), help="the model's folder")
    args = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(args.steps, device, args.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
