"""A stock Lightning script. Its Trainer names neither nodes nor devices, so it takes the job's."""

import os

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 1)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        if self.global_step % 10 == 0:
            self.print(f"step {self.global_step} loss {loss.item():.4f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.05)


def main() -> None:
    features = torch.randn(2048, 4, generator=torch.Generator().manual_seed(0))
    data = TensorDataset(features, features @ torch.tensor([[2], [-3], [0.5], [1]]))
    model = Regression()
    trainer = lightning.Trainer(
        max_steps=31, default_root_dir=os.environ["TONY_OUTPUT_DIR"], logger=False, enable_progress_bar=False
    )
    trainer.fit(model, DataLoader(data, batch_size=32))  # Lightning gives each rank its own shard
    # One write for each line, since the ranks in a container share their stdout.
    print(f"rank {trainer.global_rank} of {trainer.world_size}\n", end="")
    print(f"weights {sum(p.sum().item() for p in model.parameters()):.6f}\n", end="")


if __name__ == "__main__":
    main()
