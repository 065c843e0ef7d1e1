"""Browsers that were not taken for services, such as one that a shell script starts.

Such a browser inherits our proxy, but ignores the password in its URL.
"""

import os
import re
from contextlib import suppress

from stillframe._core.evidence.base.log import logger

BROWSER_NAME = re.compile("chrom|edge|firefox|headless|webkit|brave", re.IGNORECASE)


def find_browser(client_address: tuple[str, int], proxy_address: tuple[str, int]) -> str | None:
    """The name of the browser that has this connection, if it is one of our own user's."""
    try:
        import psutil
    except ImportError:
        logger.debug("Without psutil, a browser that lacks the proxy's password is turned away")
        return None
    for pid in reversed(psutil.pids()):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if BROWSER_NAME.search(process.name()) and process.uids().real == os.getuid():
                for each in process.net_connections("tcp4"):
                    if tuple(each.laddr) == client_address and tuple(each.raddr) == proxy_address:
                        return process.name()
    return None


def explain_stray_browser(program: str) -> str:
    return (
        f"{program} was not started with a debugging port or pipe by Python or Node, so what it "
        "loads is not recorded. A replay starts it again, and lets it reach only the hosts of "
        "--pass."
    )
