"""`python -m stillframe.agent.practice` serves the bookshop until Ctrl-C."""

import threading
from contextlib import suppress

from stillframe.agent.practice import practice_site

if __name__ == "__main__":
    with suppress(KeyboardInterrupt), practice_site() as url:
        print(url, flush=True)
        threading.Event().wait()
