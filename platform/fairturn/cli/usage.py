import sys
from datetime import datetime

import click

from fairturn.cli import completion, output
from fairturn.cli.connecting import connect
from fairturn.client import Client, Json
from fairturn.domain.bill_tables import GROUPINGS, hours_unit, tabulate
from fairturn.domain.resources import COUNTS

_ROUTE = "usage/"
_JOBS_IN_A_TABLE = 100


@click.command()
@click.option("--by", type=click.Choice(list(GROUPINGS)), default="quota", show_default=True)
@click.option("--month", help="Such as 2026-11, in UTC.  [default: this month]")
@click.option("--from", help="A date or a time, in place of --month.")
@click.option("--to", help="The period stops just before this.  [default: now]")
@click.option("--department", help="Only this department.")
@completion.quota_option(help="Only this leaf quota.")
@click.option("--user", help="Only this user.")
@click.option("--pool", help="Only this pool.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@click.option("--step", type=click.Choice(["hour", "day", "month"]), help="Show use, cost and waits over time.")
@output.json_option
def usage(as_csv: bool, as_json: bool, step: str | None, **query: str | None) -> None:
    """Show your departments' resource-hours and cost."""
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    if as_csv and step:
        raise click.UsageError("give either --csv or --step")
    client = connect()
    if step:
        series = client.call("GET", f"{_ROUTE}series/", None, step=step, **query)
        (output.print_json if as_json else _print_series)(series)
    elif as_csv:
        sys.stdout.buffer.write(client.download(_ROUTE, format="csv", **query))
    elif as_json:
        output.print_json(_all_pages(client, query))
    else:
        _print(client.call("GET", _ROUTE, None, limit=_JOBS_IN_A_TABLE, **query))


def _all_pages(client: Client, query: Json) -> Json:
    pages = list(client.pages(_ROUTE, **query))
    return pages[0] | {"results": [row for page in pages for row in page["results"]], "next": None}


def _print(bill: Json) -> None:
    from fairturn.domain.windows import Window  # loads the YAML reader

    period = f"{Window(datetime.fromisoformat(bill['from']), datetime.fromisoformat(bill['to']))} (UTC)"
    if not bill["results"] and not bill["unallocated"] and not bill["total"]["hours"]:
        output.say(f"No usage for {period}.")
        return
    output.say(f"Usage for {period}")
    table = tabulate(bill)
    rows = [[*labels, *figures] for labels, figures in table.lines]
    rows += [[title, *[""] * (len(table.labels) - 1), *figures] for title, figures in table.sums]
    output.print_table([each.upper() for each in (*table.labels, *table.figures)], rows, numbers=len(table.figures))
    if bill["next"]:
        output.say(f"These are the newest {_JOBS_IN_A_TABLE} jobs, and the total is of all; --csv and --json list all.")
    if bill["pruned_until"]:
        output.say(f"Jobs that ended by {bill['pruned_until'][:10]} may have been pruned; the total still has them.")


def _print_series(series: Json) -> None:
    from fairturn.domain.start_phrases import roughly

    total, width = series["total"], {"hour": 16, "day": 10, "month": 7}[series["step"]]
    units = {name: hours_unit(name) for name in total["hours"] if name not in COUNTS}
    columns = {
        "cost": [f"{cost:,.2f}" for cost in total["cost"]],
        **{
            f"{name} {unit}": [f"{hours / scale:,.2f}" for hours in total["hours"][name]]
            for name, (scale, unit) in units.items()
        },
        "started": [f"{count:,}" for count in total["started"]],
        **{
            key.replace("_", " "): ["-" if wait is None else roughly(wait) for wait in total[key]]
            for key in ("mean_wait", "longest_wait")
        },
    }
    starts = [start[:width].replace("T", " ") for start in series["starts"]]
    rows = [list(row) for row in zip(starts, *columns.values(), strict=True)]
    output.print_table([each.upper() for each in (f"{series['step']} (UTC)", *columns)], rows, numbers=len(columns))


COMMANDS = [usage]
