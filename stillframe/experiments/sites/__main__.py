"""`python -m stillframe.agent.practice` serves every practice site until Ctrl-C."""

import sys
import time
from contextlib import ExitStack, suppress

from stillframe.agent.errors import AgentError
from stillframe.experiments import sites


def main() -> None:
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        start = stack.enter_context
        urls = {
            "bookshop": start(sites.serve_bookshop()),
            "encyclopedia": start(sites.serve_wiki()),
            "forge": start(sites.serve_code_host()),
            "plain chat": start(sites.serve_chat("plain")).url,
            "rich chat": start(sites.serve_chat("rich")).url,
        }
        try:
            urls["blog"] = start(sites.serve_blog()).url
        except AgentError as error:
            print(f"The blog is left out. {error}", file=sys.stderr)
        museum = start(sites.serve_museum())
        urls |= {f"trap {name}": url for name, url in museum.trap_urls.items()}
        for name, url in urls.items():
            print(f"{name:<18}{url}", flush=True)
        while True:  # An endless wait can sleep through a signal.
            time.sleep(0.2)


if __name__ == "__main__":
    main()
