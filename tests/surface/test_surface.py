"""The public API and the command line are promises. surface.txt lists them, one a line."""

import ast
import os
from inspect import signature
from itertools import groupby
from pathlib import Path

import pytest

import stillframe
from tests.surface import command_line, json_fields, python_api

PINNED = Path(__file__).with_name("surface.txt")
HEAD = "# What stillframe promises. A line may be added, by `./dev surface`, and never changed.\n"


def read(text):
    blocks = (block.splitlines() for block in text.split("\n\n")[1:])
    return {(section, line.strip()) for section, *lines in blocks for line in lines}


def written(promises):
    sections = groupby(sorted(promises), key=lambda promise: promise[0])
    return "".join(
        f"\n{section}\n" + "".join(f"  {line}\n" for _, line in lines)
        for section, lines in sections
    )


def with_known_types(found, pinned):
    """A field that was only seen as null has no type, which can differ from machine to machine."""
    typed = {
        (section, line.partition(": ")[0]): (section, line) for section, line in sorted(pinned)
    }
    paths = {(section, line.partition(": ")[0]) for section, line in found}
    return {typed.get(promise, promise) for promise in found} | (paths & pinned)


def complaint(pinned, found):
    if broken := pinned - found:
        return (
            f"This breaks a promise: people's scripts rely on what is gone or changed.\n"
            f"{written(broken)}\nPut it back, and add the new form beside it."
            + (f" These are new:\n{written(found - pinned)}" if found - pinned else "")
        )
    if added := found - pinned:
        return f"These are new:\n{written(added)}\nTo promise them for good, run: ./dev surface"
    return None


@pytest.mark.timeout(600)  # It runs every command, which is slow on a busy machine.
def test_the_surface_is_the_pinned_one(request):
    fixtures = map(request.getfixturevalue, signature(json_fields.results).parameters)
    printed = list(json_fields.results(*fixtures))
    unrun = command_line.reporting() - {how.split()[0] for how, _ in printed}
    assert not unrun, "These take --json. Run them in json_fields.results, to pin their fields."
    pinned = read(PINNED.read_text("utf-8"))
    found = {*python_api.promises(), *command_line.promises(), *json_fields.promises(printed)}
    found = with_known_types(found, pinned)
    if os.environ.get("STILLFRAME_SURFACE") == "update":
        pinned |= found
        PINNED.write_text(HEAD + written(pinned), "utf-8")
    if message := complaint(pinned, found):
        pytest.fail(message, pytrace=False)


def test_a_change_breaks_a_promise_and_an_addition_names_the_command():
    pinned = read(HEAD + written({("ls", "--all"), ("ls", ".total: number")}))
    assert "breaks a promise" in complaint(pinned, {("ls", "--all"), ("ls", ".total: string")})
    assert "./dev surface" in complaint(pinned, pinned | {("ls", "--new")})
    assert not complaint(pinned, with_known_types({("ls", "--all"), ("ls", ".total")}, pinned))


def test_type_checkers_see_the_names_that_can_be_imported():
    source = ast.parse(Path(stillframe.__file__).read_text())
    exported = [node.asname for node in ast.walk(source) if isinstance(node, ast.alias)]
    assert sorted(filter(None, exported)) == stillframe.__all__
