import sys
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import click

from fairturn.cli import output
from fairturn.client import Client, Json
from fairturn.domain.bill_tables import GROUPINGS, tabulate

_ROUTE = "usage/"
_JOBS_IN_A_TABLE = 100


@click.command()
@click.option("--by", type=click.Choice(list(GROUPINGS)), default="quota", show_default=True)
@click.option("--month", help="Such as 2026-11, in UTC.  [default: this month]")
@click.option("--from", help="A date or a time, in place of --month.")
@click.option("--to", help="The period stops just before this.  [default: now]")
@click.option("--department", help="Only this department.")
@click.option("--quota", help="Only this leaf quota.")
@click.option("--user", help="Only this user.")
@click.option("--pool", help="Only this pool.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@output.json_option
def usage(as_csv: bool, as_json: bool, **query: str | None) -> None:
    """Show your departments' resource-hours and cost."""
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    client = Client.discover()
    if as_csv:
        sys.stdout.buffer.write(client.download(_ROUTE, format="csv", **query))
    elif as_json:
        output.print_json(_all_pages(client, client.call("GET", _ROUTE, None, **query)))
    else:
        _print(client.call("GET", _ROUTE, None, limit=_JOBS_IN_A_TABLE, **query))


def _all_pages(client: Client, bill: Json) -> Json:
    while bill["next"]:
        page = client.call("GET", _ROUTE, None, **dict(parse_qsl(urlsplit(bill["next"]).query)))
        bill["results"] += page["results"]
        bill["next"] = page["next"]
    return bill


def _print(bill: Json) -> None:
    from fairturn.domain.windows import Window  # loads the YAML reader

    period = f"{Window(datetime.fromisoformat(bill['from']), datetime.fromisoformat(bill['to']))} (UTC)"
    if not bill["results"] and not bill["unallocated"]:
        output.say(f"No usage for {period}.")
        return
    output.say(f"Usage for {period}")
    table = tabulate(bill)
    rows = [[*labels, *figures] for labels, figures in table.lines]
    rows += [[title, *[""] * (len(table.labels) - 1), *figures] for title, figures in table.sums]
    output.print_table([each.upper() for each in (*table.labels, *table.figures)], rows, numbers=len(table.figures))
    if bill["next"]:
        output.say(f"These are the newest {_JOBS_IN_A_TABLE} jobs, and the total is of all; --csv and --json list all.")


COMMANDS = [usage]
