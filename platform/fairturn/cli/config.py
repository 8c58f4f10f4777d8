import click

from fairturn.cli import output
from fairturn.cli.files import InputFiles
from fairturn.client import Client
from fairturn.domain.errors import Problem


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@output.json_option
def apply(files: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Apply site files, ElasticQuotaTree, Queue and ResourcePolicy documents: all or none."""
    inputs = InputFiles(files)
    with inputs.named_in_errors():
        change = Client.discover().apply(inputs.text, dry_run=dry_run)
    warnings = [inputs.locate(Problem(**warning)) for warning in change["warnings"]]
    if as_json:
        output.print_json(change | {"warnings": warnings})
        return
    click.echo(change["diff"], nl=False)
    output.warn(warnings)
    output.say("No change." if not change["changed"] else "Dry run: nothing was changed." if dry_run else "Applied.")


@click.command()
def export() -> None:
    """Print the configuration as a site file."""
    click.echo(Client.discover().export().encode(), nl=False)


COMMANDS = [apply, export]
