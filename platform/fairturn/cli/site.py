import click

from fairturn.cli import output
from fairturn.cli.connecting import connect
from fairturn.client import Json
from fairturn.domain.spending import describe_spending


@click.command()
@output.json_option
def quotas(as_json: bool) -> None:
    """Show each quota's use against its guarantee, max and budget."""
    found = connect().quotas()
    if as_json:
        output.print_results(found)
        return
    rows = list(map(_quota_row, found))
    headings = [heading for heading in next(iter(rows), ()) if any(row[heading] for row in rows)]
    output.print_table(headings, ([row[heading] or "-" for heading in headings] for row in rows))


def _quota_row(quota: Json) -> dict[str, str]:
    """A column that is empty in every row is left out."""
    budget = quota["budget"]
    return {
        "QUOTA": quota["path"],
        "GUARANTEE": (output.amounts(quota["guarantee"]) or "-") + " (shared)" * quota["shared_guarantee"],
        "MAX": output.amounts(quota["max"]) or "-",
        "USED": output.amounts(quota["used"]) or "-",
        "RECENT SHARE": f"{quota['recent_share']:.1%}",
        "WEIGHT": "" if quota["weight"] == 1 else str(quota["weight"]),
        "PER USER": output.amounts(quota["per_user"]),
        "BUDGET": f"{describe_spending(budget['limits'], budget['spent'])} per {budget['per']}" if budget else "",
    }


@click.command()
@output.json_option
def pools(as_json: bool) -> None:
    """List the node pools that you may use, and what is free in each."""
    found = connect().pools()
    if as_json:
        output.print_results(found)
        return
    output.print_table(("POOL", "KIND", "USABLE NODES", "FREE"), map(_pool_row, found))
    if not found:
        output.say("No pool is open to you. Where the site has none, quotas alone decide what starts.")


def _pool_row(pool: Json) -> tuple[str, ...]:
    kind = " ".join(filter(None, (pool["gpu_model"], "spot" * pool["spot"], "serverless" * pool["serverless"])))
    nodes = f"{pool['usable_nodes']} of {pool['nodes']}" + f", up to {pool['max_nodes']}" * bool(pool["max_nodes"])
    return pool["name"], kind or "-", "-" if pool["serverless"] else nodes, output.amounts(pool["free"]) or "-"


COMMANDS = [quotas, pools]
