"""What each attempt's processes use. They are known by the variable that Ray gives its driver and its workers."""

import contextlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

import psutil

from fairturn.backends.local.processes import MARKER

_WORKER_TITLE = "ray::"
_SUPERVISOR_TITLE = "ray::JobSupervisor"


@dataclass(slots=True)
class Family:
    """A process that Ray started, with its descendants."""

    is_worker: bool
    processes: list[psutil.Process] = field(default_factory=list)

    def measure(self) -> tuple[float, int]:
        """CPU seconds since it began, those of children that have ended included, and bytes of memory."""
        seconds, memory = 0.0, 0
        for process in self.processes:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                seconds += times.user + times.system + times.children_user + times.children_system
                memory += _memory(process)
        return seconds, memory


def find_families(names: Container[str]) -> dict[str, dict[int, Family]]:
    """By the attempt's name, and then by the id of the first process."""
    marked: dict[int, tuple[psutil.Process, str, int]] = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (name := process.environ().get(MARKER, "")) in names:
                marked[process.pid] = process, name, process.ppid()
    found: dict[str, dict[int, Family]] = defaultdict(dict)
    for first, (process, name, parent) in marked.items():
        while parent in marked:
            first, parent = parent, marked[parent][2]
        if first not in found[name]:
            found[name][first] = Family(_is_worker(marked[first][0]))
        found[name][first].processes.append(process)
    return dict(found)


def _is_worker(process: psutil.Process) -> bool:
    """The driver is a child of the job's supervisor."""
    with contextlib.suppress(psutil.Error):
        title = " ".join(process.cmdline())
        return title.startswith(_WORKER_TITLE) and not title.startswith(_SUPERVISOR_TITLE)
    return True


def _memory(process: psutil.Process) -> int:
    """Linux can divide shared pages, such as the object store's, among the processes that have them."""
    return int(getattr(process.memory_full_info(), "pss", 0) if psutil.LINUX else process.memory_info().rss)
