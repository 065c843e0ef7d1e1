"""The report's page, which is the same bytes in every report, and the blocks that follow it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files

KNOWN_PAGES = ("38ead30a10c914c7b08b26bf487d529b13dd43d7ccf5ed03dc3b79f114e1448f",)
"""The SHA-256 of each page that a bundle may have. Never remove one that has been released.

docs/verify_bundle.py has the same list.
"""

END_OF_BLOCK = b"</script>\n"

# They are one script, in this order. Each uses only earlier ones while it loads.
_SCRIPTS = """values dom blocks statistics attempt run report pictures prompt page step filmstrip
    run_view compare table overview plots audit search app"""
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src data:; base-uri 'none'; "
    "form-action 'none'; require-trusted-types-for 'script'"
)


@cache
def render_page() -> bytes:
    script = "\n".join(['"use strict";', *(_read(f"{name}.js") for name in _SCRIPTS.split())])
    style = _read("style.css")
    policy = _POLICY.format(script=_hash_source(script), style=_hash_source(style))
    return _read("page.html").format(policy=policy, style=style, script=script).encode()


def format_block(name: str, content: bytes) -> bytes:
    """An element that a browser neither runs nor shows. `content` is JSON, or base64."""
    return b"".join(stream_block(name, [content]))


def stream_block(name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
    yield start_block(name)
    yield from map(escape_block, pieces)
    yield END_OF_BLOCK


def start_block(name: str) -> bytes:
    return f'<script type="text/plain" data-file="{name}">'.encode()


def escape_block(content: bytes) -> bytes:
    """In JSON, a `<` can only be in a string. With none left, no text can end its element."""
    return content.replace(b"<", rb"\u003c")


def _read(name: str) -> str:
    """As text, so that a checkout with CRLF gives the same page."""
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
