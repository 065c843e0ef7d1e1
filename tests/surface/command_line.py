"""The commands, with their arguments and flags, as promises."""

from typer.main import get_command

from stillframe.cli.app import build_app


def promises():
    app = get_command(build_app())
    shared = {line for each in app.params for line in _flags(each)}
    own = {name: list(_lines(name, command)) for name, command in app.commands.items()}
    everywhere = shared.intersection(*own.values())
    yield from (("stillframe", line) for line in shared - everywhere)
    yield from (("stillframe, and every command", line) for line in everywhere)
    for name, lines in own.items():
        yield from ((f"stillframe {name}", line) for line in lines if line not in everywhere)


def reporting():
    """The names of the commands that take --json."""
    commands = get_command(build_app()).commands.items()
    return {name for name, it in commands if any("--json" in each.opts for each in it.params)}


def _lines(name, command):
    """What every use must fit is on one line. An optional flag can be added on its own."""
    usage = ["usage:", name]
    for each in command.params:
        if each.param_type_name == "argument":
            usage.append(each.metavar)
        else:
            usage += each.opts[:1] * each.required
            yield from _flags(each)
    yield " ".join(usage)


def _flags(option):
    value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
    default = f", by default {option.default}" if option.default and not option.is_flag else ""
    variable = f", or ${option.envvar}" if option.envvar else ""
    for name in *option.opts, *option.secondary_opts:
        yield f"{name}{value}{', repeatable' * option.multiple}{default}{variable}"
        yield from (f"{name} {choice}" for choice in getattr(option.type, "choices", ()))
