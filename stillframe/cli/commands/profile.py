"""The `profile` command."""

import os
from pathlib import Path

from stillframe._core.evidence.base.text import count
from stillframe.cli.output import say, show


def command() -> None:
    """Start or check the file of your own names, addresses and numbers, and print its path."""
    from stillframe._core.redact.profile import file

    named = os.environ.get(file.VARIABLE, "")
    path = file.default_path() if named in ("", "off") else Path(named).expanduser()
    if not os.path.lexists(path):
        file.start_profile(path)
    # First, so that an editor can be given the path of a profile that has a mistake.
    show(str(path))
    if values := file.load_profile(path).count_values():
        say(f"Your profile has {count(values, 'value')}. `publish` hides them in every bundle.")
    else:
        say("Your profile is empty. Open this file, and write your details between the brackets.")
    if named == "off":
        say(f"It is not used while {file.VARIABLE} is off.")
