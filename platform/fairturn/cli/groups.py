"""Submitting a file that holds a sweep or several jobs, and waiting for them."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import click

from fairturn.cli import following, output
from fairturn.client import ApiError, Client, Json, Unreachable
from fairturn.domain.states import FINISHED, State

POLL_SECONDS = 1


def holds_a_group(text: str) -> bool:
    """Whether `fairturn submit` should hand the file to `submit_group`."""
    from fairturn.domain.fields import read_documents
    from fairturn.domain.jobfile import has, unwrapped

    documents = read_documents(text, [])
    jobs = [each for each in unwrapped(documents) if each["kind"].text() in ("", "RayJob")]
    return len(jobs) > 1 or any(has(each, "sweep") for each in jobs)


def submit_group(
    client: Client, text: str, working_dir: Path | None, query: Mapping[str, Any], *, wait: bool, as_json: bool
) -> None:
    """Prints the id of each job, and `sweep-ID` for each sweep, as `--after` takes them."""
    answer = send(client, lambda **more: client.call("POST", "chains/", text, **{**query, **more}), working_dir, query)
    links = answer["links"]
    for link in links:
        output.warn(link["warnings"])
        _say_what_it_is(link)
    will_wait = wait and not query.get("dry_run")
    if will_wait:
        with _cancelled_if_interrupted(client, links):
            for link in links:
                _follow(client, link, as_json=as_json)
    if as_json:
        output.print_json(links[0]["sweep"] if len(links) == 1 and links[0]["sweep"] else answer)
    elif not wait and not query.get("dry_run"):
        click.echo("\n".join(link["job"] or f"sweep-{link['sweep']['id']}" for link in links))
    if will_wait and any(link["state"] != State.SUCCEEDED for link in links):
        sys.exit(output.Exit.JOB_FAILED)


def send(client: Client, request: Callable[..., Json], working_dir: Path | None, query: Mapping[str, Any]) -> Json:
    """The request takes `dry_run` and `upload`. A dry run comes first, so that what is refused uploads nothing."""
    if working_dir is None:
        return request()
    from fairturn.cli.packing import pack

    verdict, archive = request(dry_run=True, upload="to-come"), pack(working_dir)
    return verdict if query.get("dry_run") else request(upload=client.upload(archive))


def code_folder(text: str, beside: Path) -> Path | None:
    """The folder that the file's specs name as their `working_dir`. They share one upload."""
    from fairturn.domain.fields import read_documents
    from fairturn.domain.jobfile import unwrapped, without

    documents = unwrapped([without(each, "schedule") for each in read_documents(text, [])])
    folder = None
    for named in (each["runtime_env"]["working_dir"] for each in documents if not each["kind"]):
        if named and "://" not in named.text() and not Path(named.text()).is_absolute():
            if not (own := (beside / named.text()).resolve()).is_dir():
                named.fail(f"there is no folder {beside / named.text()}")
            if folder not in (None, own):
                named.fail(f"the jobs of one file share one working directory, and an earlier one has {folder}")
            folder = own
    return folder


def follow_sweep(client: Client, sweep_id: str) -> Json:
    """The sweep once all its jobs have finished."""
    told, last_answer = "", None
    while True:
        try:
            sweep, last_answer = client.call("GET", route("sweeps", sweep_id)), monotonic()
        except (Unreachable, ApiError) as error:
            will_pass = not isinstance(error, ApiError) or error.status == HTTPStatus.TOO_MANY_REQUESTS
            if not will_pass or last_answer is None or monotonic() - last_answer > following.PATIENCE_SECONDS:
                raise
        else:
            if (status := describe_sweep(sweep)) != told:
                output.say(told := status)
            if sweep["state"] in FINISHED:
                return sweep
        sleep(POLL_SECONDS)


def describe_sweep(sweep: Json) -> str:
    return f"Sweep {sweep['id']} is {sweep['state']}: {describe_counts(sweep)}"


def describe_counts(sweep: Json) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in sweep["counts"].items() if count)


def route(collection: str, given: str, rest: str = "") -> str:
    if not (number := given.removeprefix("sweep-" * (collection == "sweeps"))).isascii() or not number.isdigit():
        raise click.UsageError(f"{given!r} is not an id; `fairturn {collection}` lists them")
    return f"{collection}/{number}/{rest}"


def listed(client: Client, address: str, most: int, **filters: object) -> list[Json]:
    from urllib.parse import parse_qs, urlsplit

    found: list[Json] = []
    while len(found) < most:
        page = client.call("GET", address, None, limit=min(most - len(found), 1000), **filters)
        found += page["results"]
        if not page["next"]:
            break
        filters["cursor"] = parse_qs(urlsplit(page["next"]).query)["cursor"][0]
    return found


def _say_what_it_is(link: Json) -> None:
    sweep, after = link["sweep"], f", after {', '.join(link['after'])}" * bool(link["after"])
    number = sweep["id"] if sweep else link["job"]
    what = ("Sweep " if sweep else "Job ") + (f"{number} ({link['name']})" if number else link["name"])
    size = f"{sweep['size']:,} jobs, each with " if sweep else ""
    cap = f", at most {sweep['max_running']:,} at once" if sweep and sweep["max_running"] else ""
    verb = "is" if number else "would be"
    output.say(f"{what} {verb} queued in {link['quota']}{after}: {size}{output.demand(link['demand'])}{cap}")
    if sweep and not number:
        for entrypoint in link["examples"]:
            output.say(f"  {entrypoint}")


def _follow(client: Client, link: Json, *, as_json: bool) -> None:
    if link["sweep"]:
        ended = link["sweep"] = follow_sweep(client, link["sweep"]["id"])
    else:
        ended = following.follow(client, link["job"], (sys.stderr if as_json else sys.stdout).buffer)
    link["state"] = ended["state"]


@contextmanager
def _cancelled_if_interrupted(client: Client, links: list[Json]) -> Iterator[None]:
    """A pipeline that is cancelled sends SIGINT or SIGTERM."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        output.say("Cancelling what has not ended")
        for link in links:
            address = f"sweeps/{link['sweep']['id']}/" if link["sweep"] else f"jobs/{link['job']}/"
            with suppress(ApiError):  # it has ended, or was cancelled with one that it waited for
                client.call("POST", f"{address}cancel/")
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)
