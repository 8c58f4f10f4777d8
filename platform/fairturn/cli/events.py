import json

import click

from fairturn.cli import completion, output
from fairturn.cli.connecting import connect
from fairturn.client import Event


@click.command()
@click.option("--job", shell_complete=completion.jobs)
@completion.quota_option()
@click.option("--kind", help="submitted, preempted, note, or a state; several with commas.")
@click.option("--cursor", help="Start after the event with this id; 0 is the oldest kept.")
@click.option("-f", "--follow", is_flag=True, help="Wait for more. Without --cursor or --job it starts from now.")
@click.option("--limit", type=click.IntRange(min=1), help="Stop after so many.")
@output.json_option
def events(cursor: str | None, follow: bool, limit: int | None, as_json: bool, **filters: str | None) -> None:
    """Print what happens to your departments' jobs, oldest first. With --follow, --json gives one object a line."""
    if follow and cursor is None and not filters["job"]:
        cursor = "now"
    every = connect().events(cursor=cursor, follow=follow, limit=output.page_size(limit), **filters)
    found = output.first(every, limit)
    if as_json and not follow:
        output.print_results(found)
        return
    for event in found:
        click.echo(json.dumps(event) if as_json else _line(event))


def _line(event: Event) -> str:
    """Not a table, whose widths are known only at its end."""
    job = f"job {event['job']} ({event['name']})" + f": {event['message']}" * bool(event["message"])
    return output.one_line(f"{event['id']:<6}  {output.moment(event['at'])}  {event['kind']:<9}  {job}")


COMMANDS = [events]
