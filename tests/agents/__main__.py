"""Run one agent by hand: `python -m tests.agents NAME [PREFIX...]`.

With no prefix it runs alone. A prefix goes before its command, as in `stillframe record --`.
The folder is kept, and its path is printed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.agents.catalogue import AGENTS
from tests.agents.workspace import open_workspace


def main(name="", *prefix):
    agents = {agent.name: agent for agent in AGENTS}
    if name not in agents:
        return f"{__doc__}\nNAME is one of: {', '.join(agents)}"
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-"))
    with open_workspace(agents[name], folder) as workspace:
        command = [*prefix, *workspace.command(workspace.task)]
        done = subprocess.run(command, cwd=folder, env=os.environ | workspace.env)
        print(
            f"In {folder}: {workspace.site.logins} login(s), {workspace.usage()}", file=sys.stderr
        )
    return done.returncode


sys.exit(main(*sys.argv[1:]))
