"""Takes GPU memory through one library, 256 MiB at a time, until that refuses."""

import importlib
import sys

BLOCK = 256 << 20

library = importlib.import_module(sys.argv[1])
take = {
    "torch": lambda: library.empty(BLOCK, dtype=library.uint8, device="cuda"),
    "jax": lambda: library.numpy.zeros(BLOCK, "uint8", device=library.devices("cuda")[0]).block_until_ready(),
    "cupy": lambda: library.empty(BLOCK, "uint8"),
}[sys.argv[1]]

held = []
try:
    while True:
        held.append(take())
finally:
    print(f"took {len(held) * BLOCK >> 20} MiB")
