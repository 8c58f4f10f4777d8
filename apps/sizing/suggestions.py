"""What a job should ask for, going by all its attempts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from apps.sizing.containers import Change, Container
from apps.sizing.kills import Kill
from apps.sizing.summaries import Summaries, Summary
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import CPU, MEMORY

SAMPLES_OF_A_WHOLE_RUN = 3
SAMPLES_OF_A_PART = 8
"""A run that is not over, or was cut short, may not have come to its hardest work."""

_HEADROOM = {CPU: Fraction(5, 4), MEMORY: Fraction(13, 10)}
_AFTER_A_KILL = Fraction(3, 2)
_WORTH_IT = Fraction(4, 5)
_GIB = 2**30 * UNIT
_LEAST = {CPU: UNIT, MEMORY: _GIB}
_FINEST_STEP = {CPU: UNIT, MEMORY: _GIB // 2}


@dataclass(frozen=True, slots=True)
class Advice:
    changes: Sequence[Change]
    reason: str
    """For the changes, or for there being none."""
    caution: str = ""


def advise(
    containers: Mapping[str, Sequence[Container]], summaries: Summaries, kills: Sequence[Kill], *, succeeded: bool
) -> Advice:
    if kills:
        return _after(kills, containers, summaries)
    enough = SAMPLES_OF_A_WHOLE_RUN if succeeded else SAMPLES_OF_A_PART
    count = max((summary.count for (_, name), summary in summaries.items() if name in _HEADROOM), default=0)
    if count < enough:
        return Advice((), f"A suggestion needs {enough} samples, and it has {count or 'none'}")
    known = {key: summary for key, summary in summaries.items() if summary.count >= enough}
    if changes := [change for group, (ray, *_) in containers.items() for change in _smaller(group, ray, known)]:
        so_far = "" if succeeded else " so far"
        return Advice(changes, f"It asks for more than it has used{so_far}")
    if not all(ray.is_resizable for ray, *_ in containers.values()):
        return Advice((), "Pods that state resources as a whole get no suggestion")
    return Advice((), "No request can be made much smaller")


def _smaller(group: str, ray: Container, summaries: Summaries) -> Iterator[Change]:
    """Too little CPU only slows a job, so a percentile will do. Too little memory kills it, so that takes the peak."""
    for resource, headroom in _HEADROOM.items():
        if ray.is_resizable and (summary := summaries.get((group, resource))):
            used = summary.p95 if resource == CPU else summary.peak + ray.object_store
            asked, suggested = ray.requests.get(resource, 0), _rounded_up(resource, used * headroom)
            if suggested <= asked * _WORTH_IT:
                yield Change(group, ray.name, resource, asked, suggested)


def _after(kills: Sequence[Kill], containers: Mapping[str, Sequence[Container]], summaries: Summaries) -> Advice:
    """Nothing is made smaller: a run that was killed says little of what a whole one needs."""
    changes, reasons = {}, []
    for kill in kills:
        reasons.append(f"Group {kill.group} {kill.how}")
        pod = containers.get(kill.group, ())
        container = next((each for each in pod if kill.container in (None, each.name)), None)
        if container is None or not container.is_resizable:
            reasons.append("Fairturn cannot resize that container, so give it more in the job's file")
            continue
        asked = container.requests.get(MEMORY, 0)
        peak = summaries.get((kill.group, MEMORY), Summary()).peak if container is pod[0] else 0
        too_little = max(asked, container.limits.get(MEMORY, 0), peak) or _LEAST[MEMORY]
        suggested = _rounded_up(MEMORY, too_little * _AFTER_A_KILL)
        changes[kill.group, container.name] = Change(kill.group, container.name, MEMORY, asked, suggested)
    return Advice(list(changes.values()), ". ".join(dict.fromkeys(reasons)))


def _rounded_up(resource: str, amount: Fraction) -> int:
    """To a number that a person would write: the steps double with the amount, and add at most an eighth."""
    step = _FINEST_STEP[resource]
    while amount > 16 * step:
        step *= 2
    return max(_LEAST[resource], -(-amount // step) * step)
