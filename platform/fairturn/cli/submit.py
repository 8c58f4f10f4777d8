import shlex
import sys
from pathlib import Path
from typing import Any

import click

from fairturn.cli import estimates, following, groups, output
from fairturn.cli.files import InputFiles
from fairturn.client import Client, Json
from fairturn.domain.cost_phrases import describe_estimate
from fairturn.domain.shorthand import spec_data

_SIZE_OPTIONS = ("cpu", "memory", "gpu", "workers")


class _SubmitCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click drops the `--`, which is what tells a command from a file."""
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :]
        return rest


@click.command(cls=_SubmitCommand)
@click.argument("files", nargs=-1, metavar="FILE | -- COMMAND...")
@click.option("--quota", help="A leaf quota. Needed if you may use several.")
@click.option("--name", help="By default the script's name.")
@click.option("--cpu", help="For each worker, or for the job if it has none.  [default: 1]")
@click.option("--memory", help="Likewise, such as 8Gi.")
@click.option("--gpu", help="Likewise.")
@click.option("--workers", type=click.IntRange(min=0), help="Workers beside a head of 1 CPU.")
@click.option("--priority", type=int, help="Higher goes first. By default your role's.")
@click.option("--time-limit", help="Such as 2h. Past it, the job fails.")
@click.option("--retries", type=click.IntRange(min=0), help="How often a failed run is requeued.")
@click.option("--after", multiple=True, metavar="JOB", help="Start only once this job has succeeded. May be repeated.")
@click.option(
    "--working-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Upload this folder, less what .gitignore lists, and run the job in it.",
)
@click.option("--wait", is_flag=True, help="Show its log until it ends, and exit with its result.")
@click.option("--dry-run", is_flag=True, help="Check it, and say when it would start and what it would cost.")
@output.json_option
def submit(
    files: tuple[str, ...], command: list[str], working_dir: Path | None, wait: bool, as_json: bool, **options: Any
) -> None:
    """Submit a job spec or RayJob file, or a command after `--`."""
    sizes = {name: options.pop(name) for name in _SIZE_OPTIONS}
    if len(files) + bool(command) != 1:
        raise click.UsageError("give either one FILE or `-- COMMAND`, such as: fairturn submit -- python train.py")
    if files and (stated := [name for name, value in sizes.items() if value is not None]):
        raise click.UsageError(f"--{stated[0]} goes with `-- COMMAND`; a file states its own resources")
    options["after"] = _joined_ids(options["after"])
    inputs, client = InputFiles(files), Client.discover()
    with inputs.named_in_errors():
        if files and groups.holds_a_group(inputs.text):
            folder = working_dir or groups.code_folder(inputs.text, Path(files[0]).parent)
            groups.submit_group(client, inputs.text, folder, options, wait=wait, as_json=as_json)
            return
        # One argument is a shell line as it stands; several are quoted, so that each arrives as it was typed.
        body = inputs.text or spec_data(command[0] if len(command) == 1 else shlex.join(command), **sizes)
        if files and working_dir is None:
            working_dir = _working_dir_named_in(inputs.text, Path(files[0]).parent)
        job = _send(client, body, working_dir, options)

    _say_how_it_stands(job, will_follow=wait)
    if wait and not options["dry_run"]:
        job = following.follow(client, job["id"], (sys.stderr if as_json else sys.stdout).buffer)
    if as_json:
        output.print_json(job)
    elif not wait and not options["dry_run"]:
        click.echo(job["id"])
    if wait and not options["dry_run"]:
        following.exit_with_result(job)


def _joined_ids(after: tuple[str, ...]) -> str | None:
    if not all(map(str.strip, after)):
        raise click.UsageError("--after is empty; it needs a job's id")
    return ",".join(after) or None


def _say_how_it_stands(job: Json, *, will_follow: bool) -> None:
    output.warn(job["warnings"])
    if job["id"] is None:
        summary = f"It would be queued in {job['quota']}, with {output.demand(job['demand'])},"
        output.say(summary + following.describe_standing(job))
    elif not will_follow:
        output.say(following.describe_state(job))
    if start := estimates.sentence(job):
        output.say(start)
    if job["cost_estimate"]:
        output.say(describe_estimate(job["cost_estimate"]))


def _send(client: Client, body: Json | str, working_dir: Path | None, query: dict[str, Any]) -> Json:
    if working_dir is None:
        return client.submit(body, **query)
    from fairturn.cli.packing import pack

    # A dry run first, so that a job that is refused uploads nothing.
    rehearsal: dict[str, Any] = {**query, "dry_run": True, "upload": "to-come"}
    verdict = client.submit(body, **rehearsal)
    archive = pack(working_dir)
    return verdict if query["dry_run"] else client.submit(body, **query, upload=client.upload(archive))


def _working_dir_named_in(text: str, folder: Path) -> Path | None:
    """A spec's relative `working_dir` is a folder beside the file. A manifest's is a path in its image."""
    from fairturn.domain.fields import read_documents

    document = read_documents(text, [])[0]
    named = document["runtime_env"]["working_dir"]
    if document["kind"] or not named or "://" in named.text() or Path(named.text()).is_absolute():
        return None
    if not (folder / named.text()).is_dir():
        named.fail(f"there is no folder {folder / named.text()}")
    return folder / named.text()


COMMANDS = [submit]
