import itertools
import sys

import click

from fairturn.cli import estimates, following, output
from fairturn.client import Client, Json
from fairturn.domain.cost_phrases import describe_cost, describe_hours
from fairturn.domain.durations import format_duration

_job_argument = click.argument("job_id", metavar="JOB")


@click.command()
@click.option("--state", help="One state, or several with commas.")
@click.option("--quota")
@click.option("--user")
@click.option("--limit", type=click.IntRange(min=1), help="The most to list.  [default: 100, or all with --json]")
@output.json_option
def jobs(limit: int | None, as_json: bool, **filters: str | None) -> None:
    """List your departments' jobs, newest first."""
    every = Client.discover().jobs(**filters)
    found = list(itertools.islice(every, limit or (None if as_json else 100)))
    if as_json:
        output.print_json({"results": found, "next": None})
        return
    columns = ("id", "name", "user", "quota", "state", "priority", "position", "starts", "reason")
    rows = (job | {"starts": estimates.phrase(job)} for job in found)
    output.print_table([column.upper() for column in columns], ([row[key] for key in columns] for row in rows))
    if next(every, None):
        output.say(f"These are the newest {len(found)}; --limit shows more.")


@click.command()
@_job_argument
@output.json_option
def show(job_id: str, as_json: bool) -> None:
    """Show a job, why it waits, when it will start, and its attempts."""
    job = Client.discover().job(job_id)
    if as_json:
        output.print_json(job)
        return
    facts = {key: job[key] for key in ("id", "name", "state", "reason")} | {"start": estimates.sentence(job)}
    facts |= {key: job[key] for key in ("position", "user", "quota", "priority")}
    facts |= {"after": ", ".join(job["after"]), "time limit": _time_limit(job)}
    facts |= {"demand": output.demand(job["demand"]), "submitted": _moment(job["submitted_at"])}
    facts |= {"used": describe_hours(job["hours"]), "cost": describe_cost(job)}
    pools = job["attempts"][-1]["pools"] if job["attempts"] else {}
    facts |= {
        "elastic pods": ", ".join(f"{count} in {group}" for group, count in job["elastic_pods"].items()),
        "pools": ", ".join(f"{group} on {pools[group]}" for group in pools),
        "dashboard": job["dashboard_command"],
    }
    rows = [(key, value) for key, value in facts.items() if value not in (None, "")]
    output.print_table((), rows + [("warning", warning) for warning in job["warnings"]])
    if job["attempts"]:
        click.echo()
        output.print_table(("ATTEMPT", "STARTED", "ENDED", "OUTCOME", "CAUSE"), map(_attempt_row, job["attempts"]))


@click.command()
@_job_argument
@click.option("--attempt", type=click.IntRange(min=1), help="By default the latest.")
@click.option("-f", "--follow", is_flag=True, help="Print every attempt's log, until the job ends.")
def logs(job_id: str, attempt: int | None, follow: bool) -> None:
    """Print a job's log."""
    if follow and attempt:
        raise click.UsageError("--follow prints every attempt, so it does not go with --attempt")
    client = Client.discover()
    if follow:
        following.follow(client, job_id, sys.stdout.buffer)
    else:
        sys.stdout.buffer.writelines(client.log(job_id, attempt=attempt))


@click.command()
@_job_argument
@click.option("--attempt", type=click.IntRange(min=1), help="By default the latest.")
@output.json_option
def pods(job_id: str, attempt: int | None, as_json: bool) -> None:
    """List a job's pods. After a failure, also print each one's events and the end of its log."""
    found = Client.discover().pods(job_id, attempt=attempt)
    if as_json:
        output.print_json({"results": found, "next": None})
        return
    columns = ("name", "group", "node", "phase", "exit_code", "detail")
    output.print_table([column.upper() for column in columns], ([pod[key] for key in columns] for pod in found))
    for pod in found:
        if lines := [*pod["events"], *pod["log_tail"].splitlines()]:
            click.echo()
            output.print_table((f"{pod['name']}:",), ([f"  {line}"] for line in lines))


@click.command()
@_job_argument
@output.json_option
def wait(job_id: str, as_json: bool) -> None:
    """Wait for a job's end, and exit with its result."""
    job = following.follow(Client.discover(), job_id)
    if as_json:
        output.print_json(job)
    following.exit_with_result(job)


@click.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a priority
@_job_argument
@click.argument("value", type=int, metavar="PRIORITY")
@output.json_option
def priority(job_id: str, value: int, as_json: bool) -> None:
    """Change a job's priority. Higher goes first."""
    _report(Client.discover().set_priority(job_id, value), as_json)


@click.command()
@_job_argument
@click.argument("time_limit", metavar="LIMIT")
@output.json_option
def extend(job_id: str, time_limit: str, as_json: bool) -> None:
    """For managers: extend a job's time limit, to a total such as 3h or by an addition such as +1h."""
    job = Client.discover().extend(job_id, time_limit)
    if as_json:
        output.print_json(job)
    else:
        output.say(f"Job {job['id']} has a time limit of {_time_limit(job)}")


def _action(verb: str, summary: str) -> click.Command:
    @click.command(verb, help=summary)
    @_job_argument
    @output.json_option
    def command(job_id: str, as_json: bool) -> None:
        _report(Client.discover().act(job_id, verb), as_json)

    return command


def _report(job: Json, as_json: bool) -> None:
    if as_json:
        output.print_json(job)
    else:
        output.say(following.describe_state(job))


def _time_limit(job: Json) -> str | None:
    if job["time_limit"] is None:
        return None
    left = "" if job["time_left"] is None else f", with {format_duration(job['time_left'])} left"
    return format_duration(job["time_limit"]) + left


def _attempt_row(attempt: Json) -> tuple[object, ...]:
    started, ended = _moment(attempt["started_at"]), _moment(attempt["ended_at"])
    return attempt["number"], started, ended, attempt["outcome"], attempt["cause"]


def _moment(iso: str | None) -> str | None:
    return iso and f"{iso[:19]}Z"


COMMANDS = [
    *(jobs, show, logs, pods, wait, priority, extend),
    _action("cancel", "Cancel a job, waiting or running."),
    _action("hold", "Keep a queued job from starting."),
    _action("release", "Put a held job back in its place."),
    _action("force-release", "For site admins: free the quota of a job that is stuck in stopping."),
]
