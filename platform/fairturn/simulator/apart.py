"""A forecast in a process of its own, at the lowest priority, so that it takes no time from anything else."""

import os
import pickle
import subprocess
import sys
from collections.abc import Collection

from fairturn.simulator.forecast import Outlook, Start, forecast

_PATIENCE = 20
"""Times its processor time, for a busy machine."""


def forecast_apart(outlook: Outlook, wanted: Collection[int], seconds: float) -> dict[int, Start]:
    request = pickle.dumps((outlook, wanted, seconds))
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True, timeout=seconds * _PATIENCE)
    return dict(pickle.loads(done.stdout))


if __name__ == "__main__":
    os.nice(19)
    pickle.dump(forecast(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
