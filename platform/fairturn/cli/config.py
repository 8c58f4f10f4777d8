import click

from fairturn.cli import completion, output, previews
from fairturn.cli.connecting import connect
from fairturn.cli.files import InputFiles
from fairturn.domain.errors import Problem

_department_option = click.option("--department", help="For its managers: only that department's quotas and members.")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...", shell_complete=completion.files)
@click.option("--dry-run", is_flag=True, help="Show the difference and what it would do to jobs, and change nothing.")
@click.option("--history", metavar="DURATION", help="How far back a dry run replays real jobs: 7d by default, or 0.")
@click.option(
    "--if-match", metavar="ETAG", help="Only if nothing has changed since the dry run or export that gave it."
)
@_department_option
@output.json_option
def apply(files: tuple[str, ...], dry_run: bool, history: str | None, as_json: bool, **options: str | None) -> None:
    """Apply site files, ElasticQuotaTree, Queue and ResourcePolicy documents: all or none."""
    if history is not None and not dry_run:
        raise click.UsageError("--history goes with --dry-run")
    inputs = InputFiles(files)
    with inputs.named_in_errors():
        change = connect().apply(inputs.text, dry_run=dry_run, history=history, **options)
    warnings = [inputs.locate(Problem(**warning)) for warning in change["warnings"]]
    if as_json:
        output.print_json(change | {"warnings": warnings})
        return
    click.echo(change["diff"], nl=False)
    if dry_run and change["changed"]:
        previews.show(change)
    output.warn(warnings)
    output.say("No change." if not change["changed"] else "Dry run: nothing was changed." if dry_run else "Applied.")
    if dry_run and change["changed"]:
        output.say(f"To apply it only if nobody changes anything first, add --if-match {change['etag']}")


@click.command()
@click.option(
    "--history",
    is_flag=False,
    flag_value="7d",
    metavar="[DURATION]",
    help="Add the real jobs of that time, 7d by default, as a scenario for `simulate`.",
)
@_department_option
@output.json_option
def export(as_json: bool, **query: str | None) -> None:
    """Print the configuration as a site file. --json gives it as `file`, with its `etag`."""
    found = connect().config(**query)
    if as_json:
        output.print_json(found)
    else:
        click.echo(found["file"].encode(), nl=False)


COMMANDS = [apply, export]
