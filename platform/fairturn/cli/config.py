import click

from fairturn.cli import output, previews
from fairturn.cli.files import InputFiles
from fairturn.client import Client
from fairturn.domain.errors import Problem


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--dry-run", is_flag=True, help="Show the difference and what it would do to jobs, and change nothing.")
@click.option("--history", metavar="DURATION", help="How far back a dry run replays real jobs: 7d by default, or 0.")
@output.json_option
def apply(files: tuple[str, ...], dry_run: bool, history: str | None, as_json: bool) -> None:
    """Apply site files, ElasticQuotaTree, Queue and ResourcePolicy documents: all or none."""
    if history is not None and not dry_run:
        raise click.UsageError("--history goes with --dry-run")
    inputs = InputFiles(files)
    with inputs.named_in_errors():
        change = Client.discover().apply(inputs.text, dry_run=dry_run, history=history)
    warnings = [inputs.locate(Problem(**warning)) for warning in change["warnings"]]
    if as_json:
        output.print_json(change | {"warnings": warnings})
        return
    click.echo(change["diff"], nl=False)
    if dry_run and change["changed"]:
        previews.show(change)
    output.warn(warnings)
    output.say("No change." if not change["changed"] else "Dry run: nothing was changed." if dry_run else "Applied.")


@click.command()
@click.option(
    "--history",
    is_flag=False,
    flag_value="7d",
    metavar="[DURATION]",
    help="Add the real jobs of that time, 7d by default, as a scenario for `simulate`.",
)
def export(history: str | None) -> None:
    """Print the configuration as a site file."""
    click.echo(Client.discover().export(history=history).encode(), nl=False)


COMMANDS = [apply, export]
