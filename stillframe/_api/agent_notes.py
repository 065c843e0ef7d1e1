"""`check` and `note`. They run in the agent's process, so they use only the standard library."""

import os


def check(name: str, ok: object) -> None:
    """Add a check, marked as the agent's own word, to the run. Does nothing outside a run."""
    _post("check", {"name": str(name), "ok": bool(ok)})


def note(text: str, data: object = None) -> None:
    """Add a remark, with any JSON data, to the run. Does nothing outside a run."""
    _post("note", {"text": str(text), "data": data})


def _post(kind: str, fields: dict[str, object]) -> None:
    address = os.environ.get("STILLFRAME_URL")
    if not address:
        return
    # Every command imports this package, and these would slow its start.
    import json
    from contextlib import suppress
    from http.client import HTTPConnection
    from urllib.parse import urlsplit

    url = urlsplit(address)
    connection = HTTPConnection(url.netloc, timeout=30)
    # A process can outlive the run whose address it inherited, and must not fail for that.
    with suppress(OSError):
        connection.request("POST", f"{url.path}/{kind}", json.dumps(fields, default=repr))
        connection.getresponse().read()
    connection.close()
