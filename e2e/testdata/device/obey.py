"""Loads a GPU as a file says: "busy MIB" or "idle MIB". Each role has its own file in the folder given."""

import os
import sys
import time
from pathlib import Path

import torch

square = torch.randn(4096, 4096, device="cuda")
(square @ square).sum().item()
device = torch.cuda.get_device_properties(0)
print(f"process {os.getpid()} has {torch.cuda.device_count()} GPU-{device.uuid} {device.name}")

orders, current, held = Path(sys.argv[1], os.environ["JOB_NAME"]), "", None
while True:
    if (order := orders.read_text()) != current:
        current, held = order, None
        torch.cuda.empty_cache()
        held = torch.empty(int(order.split()[1]) << 20, dtype=torch.uint8, device="cuda")
        print("is", order)
    if current.startswith("busy"):
        for _ in range(8):
            square @ square
        torch.cuda.synchronize()
    else:
        time.sleep(0.01)
