import click

from fairturn.cli import output
from fairturn.client import Client, Json


@click.command()
@output.json_option
def queues(as_json: bool) -> None:
    """List your departments' queues and the jobs that wait in them."""
    found = Client.discover().queues()
    if as_json:
        output.print_json({"results": found, "next": None})
        return
    output.print_table(
        ("QUEUE", "PRIORITY", "POLICY", "ACTIVE", "BACKOFF"),
        (
            (q["name"], q["priority"], q["policy"] + " (paused)" * q["paused"], len(q["active"]), len(q["backoff"]))
            for q in found
        ),
    )
    waiting = [
        (queue["quota"], job["position"], kind, job["id"], job["name"], job["reason"])
        for queue in found
        for kind in ("active", "backoff")
        for job in queue[kind]
    ]
    if waiting:
        click.echo()
        in_order = sorted(waiting, key=lambda row: (row[0], row[1] or float("inf")))
        output.print_table(("QUOTA", "POSITION", "LIST", "JOB", "NAME", "REASON"), in_order)


@click.command()
@output.json_option
def quotas(as_json: bool) -> None:
    """Show each quota's use against its guarantee and max."""
    found = Client.discover().quotas()
    if as_json:
        output.print_json({"results": found, "next": None})
        return
    output.print_table(
        ("QUOTA", "GUARANTEE", "MAX", "USED"),
        (
            (quota["path"], *(output.amounts(quota[key]) or "-" for key in ("guarantee", "max", "used")))
            for quota in found
        ),
    )


@click.command()
@output.json_option
def pools(as_json: bool) -> None:
    """List the node pools that you may use, and what is free in each."""
    found = Client.discover().pools()
    if as_json:
        output.print_json({"results": found, "next": None})
        return
    output.print_table(("POOL", "KIND", "USABLE NODES", "FREE"), map(_pool_row, found))
    if not found:
        output.say("No pool is open to you. Where the site has none, quotas alone decide what starts.")


def _pool_row(pool: Json) -> tuple[str, ...]:
    kind = " ".join(filter(None, (pool["gpu_model"], "spot" * pool["spot"], "serverless" * pool["serverless"])))
    nodes = f"{pool['usable_nodes']} of {pool['nodes']}" + f", up to {pool['max_nodes']}" * bool(pool["max_nodes"])
    return pool["name"], kind or "-", "-" if pool["serverless"] else nodes, output.amounts(pool["free"]) or "-"


@click.command()
@click.argument("name")
@click.option("--user", help="For site admins: whose token it is.")
@click.option("--scope", type=click.Choice(["read", "write"]), default="write", show_default=True)
@click.option("--expires-in", help="Such as 90d.  [default: a year]")
def token(name: str, **options: str | None) -> None:
    """Make an API token and print it, this once."""
    click.echo(Client.discover().create_token(name, **options)["token"])


COMMANDS = [queues, quotas, pools, token]
