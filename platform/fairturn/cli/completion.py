"""Shell completion: its script, and the arguments and options whose values come from the server."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

import click
from click.shell_completion import CompletionItem, get_completion_class

from fairturn.client import ApiError, Client, Unreachable
from fairturn.domain.errors import Refusal
from fairturn.domain.states import FINISHED, State

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]

_MOST = 100
_NEEDS_NO_QUOTING = re.compile(r"\w[\w.@+/-]*")
_UNFINISHED = sorted(set(State) - FINISHED)
_STATES_BY_COMMAND = {
    "hold": [State.QUEUED],
    "release": [State.HELD],
    "force-release": [State.STOPPING],
    **dict.fromkeys(("cancel", "priority", "extend"), _UNFINISHED),
}


def _from_server(ask: Callable[[Client, click.Context], Iterable[tuple[str, str]]]) -> Completer:
    """`ask` gives values with their descriptions. A key press must neither hang nor print an error."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
        try:
            found = dict(ask(Client.discover(timeout=2, patience=0), ctx))
        except (Refusal, ApiError, Unreachable):
            return []
        # Other people chose these names, and bash puts a value on the line as it is.
        return [
            CompletionItem(value, help=re.sub(r"[^\w .@()/-]", " ", description) or None)
            for value, description in found.items()
            if value.startswith(typed) and _NEEDS_NO_QUOTING.fullmatch(value)
        ]

    return complete


@_from_server
def jobs(client: Client, ctx: click.Context) -> Iterable[tuple[str, str]]:
    found = islice(client.jobs(state=_STATES_BY_COMMAND.get(ctx.command.name or ""), limit=_MOST), _MOST)
    return ((job["id"], f"{job['name']} ({job['state']})") for job in found)


quotas = _from_server(lambda client, ctx: ((leaf, "") for leaf in client.me()["quotas"]))
templates = _from_server(lambda client, ctx: ((each["name"], each["description"]) for each in client.templates()))
sweeps = _from_server(lambda client, ctx: ((each["id"], each["name"]) for each in islice(client.sweeps(), _MOST)))
schedules = _from_server(lambda client, ctx: ((each["id"], each["name"]) for each in client.schedules()))


def states(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + state for state in State if state.startswith(last)]


def files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


job_argument = click.argument("job_id", metavar="JOB", shell_complete=jobs)
file_argument = click.argument("file", shell_complete=files)
quota_option = partial(click.option, "--quota", shell_complete=quotas)
state_option = click.option("--state", shell_complete=states, help="One state, or several with commas.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, job ids and quotas.

    \b
    In ~/.bashrc:                  eval "$(fairturn completion bash)"
    In ~/.zshrc, after compinit:   eval "$(fairturn completion zsh)"
    In ~/.config/fish/config.fish: fairturn completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(ctx.find_root().command, {}, "fairturn", "_FAIRTURN_COMPLETE").source())


COMMANDS = [completion]
