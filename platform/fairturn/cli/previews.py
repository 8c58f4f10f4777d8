"""Showing what a dry run says that a change of configuration would do."""

from collections.abc import Callable, Iterator
from datetime import datetime

import click

from fairturn.cli import output
from fairturn.client import Json
from fairturn.simulator.tables import ALL_TEAMS, lost_work, rough_duration

_HEADINGS = {
    "preempted": "Running jobs that would be preempted",
    "timed_out": "Starting jobs that would time out",
    "started": "Waiting jobs that would start",
    "impossible": "Waiting jobs that would become impossible",
    "possible_again": "Waiting jobs that would become possible again",
}
_COLUMNS: dict[str, Callable[[Json], object]] = {
    "MEAN WAIT": lambda fortune: rough_duration((fortune["wait"] or {}).get("mean")),
    "P95": lambda fortune: rough_duration((fortune["wait"] or {}).get("p95")),
    "LONGEST": lambda fortune: rough_duration((fortune["wait"] or {}).get("longest")),
    "REFUSED": lambda fortune: fortune["refused"],
    "NEVER STARTED": lambda fortune: fortune["never_started"],
    "PREEMPTIONS": lambda fortune: fortune["preemptions"],
    "LOST WORK": lambda fortune: ", ".join(lost_work(*each) for each in fortune["lost_hours"].items()) or 0,
}


def show(change: Json) -> None:
    _show_effects(change["effects"])
    if change["replay"]:
        _show_replay(change["replay"])


def _show_effects(effects: Json) -> None:
    affected = {heading: effects[key] for key, heading in _HEADINGS.items() if effects[key]["total"]}
    for heading, listing in affected.items():
        click.echo(f"\n{heading}: {listing['total']:,}")
        output.print_table(("ID", "NAME", "QUOTA", "USER", "REASON"), map(_job_row, listing["jobs"]))
        if rest := listing["total"] - len(listing["jobs"]):
            click.echo(f"and {rest:,} more")
    if effects["cut_short"]:
        click.echo("\nCut short: more jobs may start or be preempted.")
    elif not affected:
        click.echo("\nThe change would preempt no job, start none, and make none impossible.")


def _job_row(job: Json) -> list[str]:
    owner = f" ({job['for_job']['name']}, by {job['for_job']['user']})" if job["for_job"] else ""
    return [job["id"], job["name"], job["quota"], job["user"], job["reason"] + owner]


def _show_replay(replay: Json) -> None:
    since, total = f"{datetime.fromisoformat(replay['since']):%F %R} UTC", replay["total"]
    click.echo()
    if total and not total["jobs"]:
        click.echo(f"There are no jobs to replay since {since}.")
    elif total:
        click.echo(f"The jobs since {since}, replayed under the current site -> the new one:")
        output.print_table(("TEAM", "JOBS", *_COLUMNS), _team_rows({**replay["teams"], ALL_TEAMS: total}))
        if total["compared"] < total["jobs"]:
            click.echo(f"Waits are those of the {total['compared']:,} of {total['jobs']:,} that start under both.")
    for note in replay["notes"]:
        click.echo(note)


def _team_rows(teams: Json) -> Iterator[list[object]]:
    for team, compared in teams.items():
        pairs = ((read(compared["current"]), read(compared["new"])) for read in _COLUMNS.values())
        yield [team, compared["jobs"], *(old if old == new else f"{old} -> {new}" for old, new in pairs)]
