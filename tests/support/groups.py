"""Short ways to make sweeps, chains and schedules."""

from collections import Counter

from apps.jobs import chains
from apps.schedules import services
from fairturn.domain.chains import read_chain
from fairturn.domain.fields import read_data, read_documents


def sweep_spec(size, cap=None, cpu=1, **fields):
    sweep = {"grid": {"n": {"from": 1, "to": size}}, "max_running": cap}
    return {"entrypoint": "echo {{n}}", "resources": {"cpu": cpu}, "sweep": sweep, **fields}


def submit_chain(user, *specs, key=""):
    links = read_chain([read_data(spec) for spec in specs], read_data({}))
    return chains.submit(actor=user, chain=chains.Chain(links, idempotency_key=key))


def submit_sweep(user, size, cap=None, **fields):
    return submit_chain(user, sweep_spec(size, cap, **fields))[0].sweep


def links_of(text, **stated):
    return read_chain(read_documents(text, []), read_data(stated))


def add_schedule(user, source="{entrypoint: run, resources: {cpu: 1}}", token=None, upload=None, **stated):
    wish = services.Wish(read_data({"cron": "0 * * * *", **stated}), source, upload, token=token)
    return services.save(actor=user, wish=wish)


def counts(sweep):
    return Counter(sweep.jobs.values_list("state", flat=True))


def jobs_in(sweep, *states):
    return list(sweep.jobs.filter(state__in=states).order_by("id"))
