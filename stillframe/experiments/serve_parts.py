"""`python -m stillframe.agent.parts` runs the site, the browser and the model until Ctrl-C."""

import argparse
import shlex
import signal
import sys
import time
from contextlib import suppress

from stillframe import launchers
from stillframe._core.evidence.base.suggest import suggest
from stillframe.agent.errors import AgentError
from stillframe.experiments.scripted_models import SCRIPTS, serve_script
from stillframe.experiments.sites import TASK, serve_bookshop


def serve(name: str | None) -> None:
    """`name` is a GGUF file, or a script that stands in for a model."""
    if hints := launchers.find_missing(server=name not in SCRIPTS, model=not name):
        raise launchers.NotInstalled("\n".join(hints))
    if name and name in SCRIPTS:
        model_server = serve_script(name)
    else:
        model_server = launchers.start_llama_server(name or launchers.ensure_small_model())
    with model_server as model, launchers.start_chromium() as browser, serve_bookshop() as site:
        settings = {"OPENAI_BASE_URL": model, "CDP_URL": browser, "SITE": site, "TASK": TASK}
        for name, value in settings.items():
            print(f"export {name}={shlex.quote(value)}", flush=True)
        print(
            "# Paste these lines into another shell, then run: "
            f"{suggest('agent', TASK, start=site, store=False)}\n# Ctrl-C stops everything.",
            file=sys.stderr,
        )
        while True:  # An endless wait can sleep through a signal.
            time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser("python -m stillframe.agent.parts", description=__doc__)
    parser.add_argument(
        "model",
        nargs="?",
        help=f"a GGUF file to use in place of {launchers.DEFAULT_MODEL}, or a script that needs "
        f"no model: {', '.join(SCRIPTS)}",
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(parser.parse_args().model)
    except (AgentError, OSError) as error:
        parser.exit(getattr(error, "exit_code", 2), f"{error}\n")


if __name__ == "__main__":
    main()
