from urllib.parse import quote

import click

from fairturn.cli import completion, output
from fairturn.cli.connecting import connect
from fairturn.cli.files import InputFiles
from fairturn.client import Json
from fairturn.domain.errors import InvalidInput, Problem


@click.group()
def catalogue() -> None:
    """The instance types and prices that node templates are matched against."""


@catalogue.command("import")
@completion.file_argument
@click.option("--dry-run", is_flag=True, help="Check the file and show what would change.")
@output.json_option
def import_(file: str, dry_run: bool, as_json: bool) -> None:
    """Replace the catalogue with a CSV file: all of it or none."""
    inputs = InputFiles([file])
    with inputs.named_in_errors():
        result = connect().call("PUT", "catalogue/", inputs.text, dry_run=dry_run)
    warnings = [inputs.locate(Problem(**warning)) for warning in result["warnings"]]
    if as_json:
        output.print_json(result | {"warnings": warnings})
        return
    click.echo(result["summary"])
    for change in result["pools"]:
        for verb in ("joined", "left"):
            if change[verb]:
                click.echo(f"{', '.join(change[verb])} {verb} the pool {change['pool']}")
    output.warn(warnings)
    is_changed = result["added"] or result["changed"] or result["removed"]
    output.say("No change." if not is_changed else "Dry run: nothing was changed." if dry_run else "Imported.")


@catalogue.command("list")
@click.option("--pool", help="Only those that match its template, with what pods can use of each.")
@output.json_option
def list_(pool: str | None, as_json: bool) -> None:
    """List instance types, cheapest first."""
    if pool is not None and (not pool or "/" in pool):
        raise InvalidInput(f"{pool!r} is not a pool")
    route = f"pools/{quote(pool, errors='replace')}/instance-types/" if pool else "catalogue/"
    found = list(connect().listed(route))
    if not pool:
        found.sort(key=lambda each: each["spot_price"] if each["price"] is None else each["price"])
    if as_json:
        output.print_results(found)
    elif pool:
        rows = ((*_described(each["listing"]), _price(each["price"]), output.amounts(each["offers"])) for each in found)
        output.print_table((*_HEADINGS, "PRICE", "PODS CAN USE"), rows)
    elif found:
        rows = ((*_described(each), _price(each["price"]), _price(each["spot_price"])) for each in found)
        output.print_table((*_HEADINGS, "PRICE", "SPOT PRICE"), rows)
    else:
        output.say("The catalogue is empty. Import one with `fairturn catalogue import FILE`.")


@catalogue.command()
@output.json_option
def export(as_json: bool) -> None:
    """Print the catalogue as CSV."""
    if as_json:
        output.print_results(connect().listed("catalogue/"))
    else:
        click.echo(connect().download("catalogue/csv/"), nl=False)


@click.command()
@output.json_option
def nodepools(as_json: bool) -> None:
    """Print a Karpenter NodePool for each pool with a template."""
    import yaml

    found = list(connect().listed("nodepools/"))
    if as_json:
        output.print_results(found)
        return
    manifests = [each["manifest"] for each in found if each["manifest"]]
    click.echo(yaml.safe_dump_all(manifests, sort_keys=False), nl=False)
    output.warn(f"the pool {each['pool']}: {each['problem']}" for each in found if each["problem"])
    if not manifests:
        output.say("No pool has a template.")


_HEADINGS = ("TYPE", "ARCH", "CPU", "MEMORY", "GPUS")


def _described(listing: Json) -> tuple[str, ...]:
    gpus = f"{listing['gpus']} {listing['gpu_model'] or listing['gpu_resource']}" if listing["gpus"] else "-"
    return listing["name"], listing["arch"] or "-", str(listing["cpu"]), f"{listing['memory'] / 2**30:g}Gi", gpus


def _price(price: float | None) -> str:
    return "-" if price is None else f"{price:f}".rstrip("0").rstrip(".")


COMMANDS = [catalogue, nodepools]
