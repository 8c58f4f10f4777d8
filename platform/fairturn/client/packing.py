"""Zipping a working directory, without what its .gitignore files leave out."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fairturn.domain.archives import zip_of
from fairturn.domain.errors import InvalidInput
from fairturn.domain.text import decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_ALWAYS_LEFT_OUT = (".git", "__pycache__")

_Rules = list[tuple[Path, "GitIgnoreSpec"]]


def pack(folder: Path) -> bytes:
    folder = folder.resolve()
    try:
        return zip_of(folder, _files(folder, _rules_above(folder), (folder,)))
    except OSError as error:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}") from None
    except UnicodeEncodeError as error:
        raise InvalidInput(f"the file name {error.object!r} is not UTF-8; rename it or list it in .gitignore") from None


def _rules_above(folder: Path) -> _Rules:
    """Inside a repository, the .gitignore files between its top and the folder count too."""
    top = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    rules = [rule for parent in reversed(folder.parents) if parent.is_relative_to(top) for rule in _rules_in(parent)]
    # Whoever names an ignored folder, such as build/, means to send it.
    return [] if _is_ignored(folder, rules) else rules


def _rules_in(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    if not file.is_file():
        return []
    from pathspec import GitIgnoreSpec  # all else in the client works without it

    try:
        return [(folder, GitIgnoreSpec.from_lines(decode(file.read_bytes()).split("\n")))]
    except (InvalidInput, ValueError) as error:
        raise InvalidInput(f"{file}: {error}") from None


def _is_ignored(path: Path, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(base).as_posix() + ("/" if path.is_dir() else "")).include
        if verdict is not None:
            return verdict
    return False


def _files(folder: Path, rules: _Rules, real_ancestors: tuple[Path, ...]) -> Iterator[Path]:
    rules = [*rules, *_rules_in(folder)]
    for path in sorted(folder.iterdir()):
        if path.name in _ALWAYS_LEFT_OUT or _is_ignored(path, rules):
            continue
        if path.is_file():
            yield path
        # Links are followed, except in a circle. A virtual environment works only where it was made.
        elif path.is_dir() and path.resolve() not in real_ancestors and not (path / "pyvenv.cfg").exists():
            yield from _files(path, rules, (*real_ancestors, path.resolve()))
