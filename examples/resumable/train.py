"""Fits a line by gradient descent. When it is preempted it saves and leaves, and its next attempt goes on from there.

fairturn submit --working-dir examples/resumable -- python train.py
"""

import argparse
import json
import time

try:
    from fairturn import preemption
except ImportError:  # in an image without Fairturn, copy platform/fairturn/preemption.py beside this file
    import preemption

POINTS = [(x / 10, 3 * x / 10) for x in range(-10, 11)]
SAVE_EVERY = 100

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=600)
parser.add_argument("--pause", type=float, default=0.1, help="seconds that each step takes")
options = parser.parse_args()
checkpoint = preemption.checkpoint_folder() / "state.json"


def save(state: dict[str, float]) -> None:
    # A stop in the middle of writing must not spoil the last checkpoint.
    draft = checkpoint.with_suffix(".new")
    draft.write_text(json.dumps(state))
    draft.replace(checkpoint)
    preemption.report_checkpoint()


state = json.loads(checkpoint.read_text()) if checkpoint.exists() else {"step": 0, "slope": 0.0}
print(f"starting after step {state['step']}")
while state["step"] < options.steps:
    if notice := preemption.notice():
        save(state)
        print(f"saved step {state['step']} with {notice.seconds_left:.0f} s to spare: {notice.reason}")
        notice.leave()
    gradient = sum(2 * x * (state["slope"] * x - y) for x, y in POINTS) / len(POINTS)
    state = {"step": state["step"] + 1, "slope": state["slope"] - 0.5 * gradient}
    time.sleep(options.pause)
    if state["step"] % SAVE_EVERY == 0:  # a lost node gives no notice
        save(state)
        print(f"step {state['step']} of {options.steps}")
print(f"slope {state['slope']:.3f} after {state['step']} steps")
