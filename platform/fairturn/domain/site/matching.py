"""Matching a node template against the catalogue, and the pools that follow from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from fairturn.domain.errors import did_you_mean
from fairturn.domain.fields import Field
from fairturn.domain.nodefilters import GPU_MODEL, INSTANCE_TYPE, tolerates
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import CPU, GPU, MEMORY, format_amount, in_order
from fairturn.domain.site.model import Capacity, InstanceType, Listing, NodeTemplate, PoolRules
from fairturn.domain.site.templates import ARCH, CAPACITY_TYPE, OS, POOL_LABEL

FALLBACK_SUFFIX = "-on-demand"

_MIB = 2**20 * UNIT
_MOST_NAMED = 5

_Constraint = tuple[str, str, Callable[[Listing], bool]]
"""The template's key, how a message puts it, and its test."""


def pools_of(stated: PoolRules, catalogue: Sequence[Listing] | None, place: Field) -> list[PoolRules]:
    """One pool, or for spot with fallback two. Without a catalogue, nothing is matched."""
    template = stated.template
    if template is None:
        return [stated]
    pool = replace(stated, stated=stated, spot=template.capacity is not Capacity.ON_DEMAND)
    pools = [pool]
    if template.capacity is Capacity.SPOT_WITH_FALLBACK:
        pools.append(replace(pool, name=pool.name + FALLBACK_SUFFIX, spot=False, price=0, nodes=0))
    # A taint, read as a toleration, tolerates exactly itself.
    untolerated = (taint for taint in template.taints if not any(tolerates(own, taint) for own in stated.tolerations))
    tolerations = (*stated.tolerations, *untolerated)
    for index, each in enumerate(pools):
        told_apart = {CAPACITY_TYPE: capacity_type(each)} if len(pools) > 1 else {}
        selector = {**stated.selector, **told_apart} if stated.selector else {POOL_LABEL: each.name}
        pools[index] = replace(each, selector=dict(sorted(selector.items())), tolerations=tolerations)
    if catalogue is None:
        return pools
    matches = [_match(each, template, catalogue, place) for each in pools]
    _warn(stated, template, catalogue, matches[-1], place)
    return [_with_types(each, template, found) for each, found in zip(pools, matches, strict=True)]


def capacity_type(pool: PoolRules) -> str:
    return (Capacity.SPOT if pool.spot else Capacity.ON_DEMAND).value


def _match(pool: PoolRules, template: NodeTemplate, catalogue: Sequence[Listing], place: Field) -> list[Listing]:
    if not catalogue:
        place.fail(
            f"the pool {pool.name} has a template, but there is no instance catalogue; "
            "import one with `fairturn catalogue import FILE`, or in a scenario name it under `catalogue`"
        )
    left = list(catalogue)
    for key, wording, test in _constraints(pool, template):
        if not (kept := list(filter(test, left))):
            last = "the last candidate" if len(left) == 1 else f"the last {len(left)} candidates"
            names = ", ".join(each.name for each in left[:_MOST_NAMED]) + ", ..." * (len(left) > _MOST_NAMED)
            hint = _hint(key, template, catalogue)
            (place[key] or place).fail(
                f"no instance type matches the pool {pool.name}: {wording} removed {last} ({names}){hint}"
            )
        left = kept
    return left


def _constraints(pool: PoolRules, template: NodeTemplate) -> Iterator[_Constraint]:
    wanted, unwanted = template.families, template.exclude_families
    if wanted:
        yield "families", f"families [{', '.join(wanted)}]", lambda each: _is_in(each.family, wanted)
    if unwanted:
        wording = f"exclude_families [{', '.join(unwanted)}]"
        yield "exclude_families", wording, lambda each: not _is_in(each.family, unwanted)
    models = template.gpu_model or ((pool.gpu_model,) if pool.gpu_model else ())
    words = {"gpu_maker": [template.gpu_maker], "gpu_model": models, "arch": [template.arch]}
    for key, allowed in (words | {"optimised": [template.optimised]}).items():
        if any(allowed):
            yield _one_of(key, allowed)
    for key, bounds in (("min", template.min), ("max", template.max)):
        yield from (_bound(key, name, bounds[name]) for name in in_order(bounds))
    if not (models or template.gpu_maker or pool.gpu_slices or GPU in template.min or GPU in template.max):
        # A pattern such as `*` must not buy GPUs for a pool that never asked for any.
        named = {family.lower() for family in wanted}
        wording = "asking for no GPU (give gpu_maker, gpu_model or min gpu)"
        yield "gpu_model", wording, lambda each: not each.gpus or each.family.lower() in named
    wording = f"capacity {capacity_type(pool)}, which needs a {'spot_price' if pool.spot else 'price'},"
    yield "capacity", wording, lambda each: (each.spot_price if pool.spot else each.price) is not None
    yield "overhead", "the overhead, which leaves nothing,", lambda each: min(_usable(each, template).values()) > 0


def _one_of(key: str, words: Sequence[str]) -> _Constraint:
    return key, f"{key} {' or '.join(words)}", lambda each: _is_in(getattr(each, key), words)


def _bound(key: str, name: str, bound: int) -> _Constraint:
    def test(listing: Listing) -> bool:
        amount = {CPU: listing.cpu, MEMORY: listing.memory, GPU: listing.gpus * UNIT}[name]
        return amount >= bound if key == "min" else amount <= bound

    return key, f"{key} {name.rpartition('/')[2]} {format_amount(name, bound)}", test


def _is_in(word: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(word.lower(), pattern.lower()) for pattern in patterns)


def _hint(key: str, template: NodeTemplate, catalogue: Sequence[Listing]) -> str:
    if key == "families":
        return did_you_mean(template.families[0], {each.family for each in catalogue})
    if key in ("gpu_maker", "gpu_model") and (
        words := template.gpu_model if key == "gpu_model" else [template.gpu_maker]
    ):
        known = sorted({getattr(each, key) for each in catalogue} - {""})
        if not any(_is_in(each, words) for each in known):
            return f"; the catalogue has {', '.join(known[:20]) or 'none'}"
    return ""


def _usable(listing: Listing, template: NodeTemplate) -> dict[str, int]:
    """Less what the hypervisor, the kubelet and DaemonSets keep."""
    cpu = listing.cpu - template.overhead.get(CPU, UNIT // 2)
    memory = listing.memory - template.overhead.get(MEMORY, listing.memory // 10 + 512 * _MIB)
    return {CPU: cpu, MEMORY: memory // _MIB * _MIB}


def _devices(listing: Listing, pool: PoolRules) -> dict[str, int]:
    """GPUs that are all cut one way are offered only as slices. How many there are of several kinds is in `node`."""
    if not listing.gpus or not pool.gpu_slices.keys().isdisjoint(pool.node):
        return {}
    if pool.gpu_slices:
        return {name: listing.gpus * (UNIT // part) * UNIT for name, part in pool.gpu_slices.items()}
    return {listing.gpu_resource: listing.gpus * UNIT}


def _own_labels(listing: Listing) -> dict[str, str]:
    labels = {INSTANCE_TYPE: listing.name, ARCH: listing.arch, GPU_MODEL: listing.gpu_model}
    return {key: value for key, value in labels.items() if value}


def _with_types(pool: PoolRules, template: NodeTemplate, listings: Sequence[Listing]) -> PoolRules:
    shared = {**template.labels, OS: "linux", CAPACITY_TYPE: capacity_type(pool)}
    types = [
        InstanceType(
            each.name,
            _usable(each, template) | _devices(each, pool) | dict(pool.node),
            (each.spot_price if pool.spot else each.price) or 0,
            shared | _own_labels(each),
        )
        for each in listings
    ]
    types.sort(key=lambda each: (each.price, -each.size[CPU], each.name))
    is_one_model = len({each.gpu_model.lower() for each in listings}) == 1
    return replace(
        pool,
        instance_types=tuple(types),
        node=types[0].size,
        price=pool.price or types[0].price,
        gpu_model=pool.gpu_model or (listings[0].gpu_model if is_one_model else ""),
    )


def _warn(
    pool: PoolRules, template: NodeTemplate, catalogue: Sequence[Listing], matches: Sequence[Listing], place: Field
) -> None:
    families = {each.family for each in catalogue}
    for key in ("families", "exclude_families"):
        for pattern in getattr(template, key):
            if not any(_is_in(family, [pattern]) for family in families):
                hint = did_you_mean(pattern, families)
                place[key].warn(f"the pool {pool.name} names the family {pattern}, which the catalogue lacks{hint}")
    if len({each.gpus > 0 for each in matches}) > 1:
        place.warn(f"the pool {pool.name} mixes types with and without GPUs, so CPU work may keep a GPU node busy")
    if len({each.arch for each in matches} - {""}) > 1:
        place.warn(f"the pool {pool.name} mixes amd64 and arm64, so its jobs' images must run on both; or give arch")
