"""A stock Hugging Face accelerate script. Run it with plain python: tony starts the ranks."""

import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def main() -> None:
    accelerator = Accelerator()
    features = torch.randn(4096, 4, generator=torch.Generator().manual_seed(0))
    data = TensorDataset(features, features @ torch.tensor([[2], [-3], [0.5], [1]]))
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    model, optimizer, batches = accelerator.prepare(model, optimizer, DataLoader(data, batch_size=32))
    for step, (inputs, targets) in enumerate(batches):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        accelerator.backward(loss)
        optimizer.step()
        if step % 10 == 0:
            accelerator.print(f"step {step} loss {loss.item():.4f}")
    print(f"rank {accelerator.process_index} of {accelerator.num_processes}")
    print(f"weights {sum(p.sum().item() for p in model.parameters()):.6f}")
    accelerator.end_training()


if __name__ == "__main__":
    main()
