"""XGBoost's collective training. Rank 0 also runs the tracker, at which the ranks meet."""

import os

import numpy as np
import xgboost
from xgboost import collective
from xgboost.tracker import RabitTracker


def train() -> None:
    rank = collective.get_rank()
    features = np.random.default_rng(rank).normal(size=(2048, 4))
    shard = xgboost.DMatrix(features, label=features @ np.array([2, -3, 0.5, 1]))
    history: dict[str, dict[str, list[float]]] = {}
    model = xgboost.train({}, shard, 31, evals=[(shard, "train")], evals_result=history, verbose_eval=False)
    if rank == 0:
        for step, error in list(enumerate(history["train"]["rmse"]))[::10]:
            print(f"step {step} loss {error**2:.4f}")
        model.save_model(os.path.join(os.environ["TONY_OUTPUT_DIR"], "model.json"))
    print(f"rank {rank} of {collective.get_world_size()}")
    print(f"weights {sum(model.get_score(importance_type='total_gain').values()):.3f}")


def main() -> None:
    host, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
    task, tracker = os.environ["DMLC_TASK_ID"], None
    if task == "0":
        tracker = RabitTracker(int(os.environ["DMLC_NUM_WORKER"]), host_ip=host, port=port, sortby="task")
        tracker.start()
    # The tracker sorts the ids as text.
    with collective.CommunicatorContext(
        dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=task.zfill(6), dmlc_retry=10
    ):
        train()
    if tracker:
        tracker.wait_for()


if __name__ == "__main__":
    main()
