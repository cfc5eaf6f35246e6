"""One task, with only the standard library. What it writes to $TONY_OUTPUT_DIR outlives its container."""

import json
import os
import random
from pathlib import Path


def main() -> None:
    rng = random.Random(0)
    points = [(x, 3 * x + 1 + rng.gauss(0, 0.1)) for x in (rng.gauss(0, 1) for _ in range(512))]
    slope = offset = 0.0
    for step in range(31):
        errors = [(slope * x + offset - y, x) for x, y in points]
        slope -= 0.2 * sum(error * x for error, x in errors) / len(points)
        offset -= 0.2 * sum(error for error, _ in errors) / len(points)
        if step % 10 == 0:
            print(f"step {step} loss {sum(error**2 for error, _ in errors) / len(points):.4f}")
    model = {"slope": round(slope, 1), "offset": round(offset, 1)}
    Path(os.environ["TONY_OUTPUT_DIR"], "model.json").write_text(json.dumps(model) + "\n")


if __name__ == "__main__":
    main()
