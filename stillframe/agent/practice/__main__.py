"""`python -m stillframe.agent.practice` serves every practice site until Ctrl-C."""

import sys
import time
from contextlib import ExitStack, suppress

from stillframe.agent import practice
from stillframe.agent.errors import AgentError


def main() -> None:
    with suppress(KeyboardInterrupt), ExitStack() as running:
        start = running.enter_context
        urls = {
            "bookshop": start(practice.practice_site()),
            "encyclopedia": start(practice.encyclopedia()),
            "forge": start(practice.forge()),
            "plain chat": start(practice.chat("plain")).url,
            "rich chat": start(practice.chat("rich")).url,
        }
        try:
            urls["blog"] = start(practice.blog()).url
        except AgentError as error:
            print(f"The blog is left out. {error}", file=sys.stderr)
        urls |= {f"trap {name}": url for name, url in start(practice.traps()).pages.items()}
        for name, url in urls.items():
            print(f"{name:<18}{url}", flush=True)
        while True:  # An endless wait can sleep through a signal.
            time.sleep(0.2)


if __name__ == "__main__":
    main()
