"""Fine-tunes a pretrained Hugging Face encoder to tell praise from complaints.

Each rank makes up its own reviews, and trains on a GPU if it has one.
"""

import argparse
import os
import random

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from transformers import AutoModelForSequenceClassification, AutoTokenizer

SUBJECTS = ["The film", "Our room", "This phone", "The soup", "Her talk", "The service"]
OPINIONS = {
    "complaint": ["awful", "dull", "a waste of money", "disappointing", "terrible", "poor"],
    "praise": ["wonderful", "great", "worth every penny", "delightful", "excellent", "superb"],
}
LABELS = list(OPINIONS)


def make_batch(shard: random.Random) -> tuple[list[str], list[int]]:
    labels = [shard.randrange(len(LABELS)) for _ in range(8)]
    return [f"{shard.choice(SUBJECTS)} was {shard.choice(OPINIONS[LABELS[n]])}." for n in labels], labels


def train(pretrained: str, steps: int, device: torch.device, save: str) -> None:
    rank = dist.get_rank()
    torch.manual_seed(rank)
    shard = random.Random(rank)
    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    network = AutoModelForSequenceClassification.from_pretrained(pretrained, id2label=dict(enumerate(LABELS)))
    model = DistributedDataParallel(network.to(device)).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for step in range(steps + 1):
        texts, labels = make_batch(shard)
        batch = tokenizer(texts, padding=True, return_tensors="pt").to(device)
        loss = model(**batch, labels=torch.tensor(labels, device=device)).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            total = loss.detach().clone()
            dist.all_reduce(total)
            if rank == 0:
                print(f"step {step} loss {total.item() / dist.get_world_size():.4f}")
    print(f"rank {rank} of {dist.get_world_size()}")
    print(f"weights {sum(p.sum().item() for p in model.parameters()):.6f}")
    if rank == 0 and save:
        network.save_pretrained(save)
        tokenizer.save_pretrained(save)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a pretrained model's folder or hub name")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--save", default=os.environ.get("TONY_OUTPUT_DIR", ""), help="the result's folder")
    args = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(args.model, args.steps, device, args.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
