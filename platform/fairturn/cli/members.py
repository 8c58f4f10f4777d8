import click

from fairturn.cli import output
from fairturn.cli.connecting import connect
from fairturn.domain.shorthand import split_pairs


@click.command()
@output.json_option
def members(as_json: bool) -> None:
    """Show your own role and limit, and those of the members whom you manage."""
    found = connect().members()
    if as_json:
        output.print_results(found)
        return
    output.print_table(
        ("DEPARTMENT", "USER", "ROLE", "OWN LIMIT"),
        ((each["department"], each["user"], each["role"], output.amounts(each["max"]) or "-") for each in found),
    )


@click.command()
@click.argument("user")
@click.argument("amounts", nargs=-1, metavar="RESOURCE=AMOUNT...")
@click.option("--clear", is_flag=True, help="Take their own limit away.")
@click.option("--department", help="Needed if you manage the user in several.")
@output.json_option
def limit(user: str, amounts: tuple[str, ...], clear: bool, department: str | None, as_json: bool) -> None:
    """For managers: set one member's own limit, such as gpu=4 jobs=2. It replaces the one that they had."""
    wanted = split_pairs("\n".join(amounts))
    if bool(wanted) == clear:
        raise click.UsageError("give either amounts or --clear, such as: fairturn limit USER gpu=4 jobs=2")
    member = connect().set_limit(user, wanted, department=department)
    if as_json:
        output.print_json(member)
    else:
        own = f"the limit {output.amounts(member['max'])}" if member["max"] else "no limit of their own"
        output.say(f"{member['user']} has {own} in {member['department']}")


COMMANDS = [members, limit]
