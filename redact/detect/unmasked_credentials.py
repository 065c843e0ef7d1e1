"""Finds the credentials that stillframe 0.1.0 failed to mask when it recorded them.

It took any name with `max`, `page` or the like in it for a paging or tokenizer token, so its stores
hold headers such as X-Minimax-Api-Key in clear. A store cannot be rewritten without changing its
roots, so such values are hidden when they are published.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from stillframe._core.evidence.datamodel.entries import Reply
from stillframe._core.evidence.run import Header, Run
from stillframe._core.redact.capture import credentials
from stillframe._core.redact.capture.known_values import MASK

_ONCE_EXEMPT = re.compile("(?i)page|next|cursor|continuation|eos|bos|pad|max")
_MIN_LENGTH = 16  # For the names that it did not know at all.


def find_in_header(header: Header) -> Iterator[str]:
    """Those in a run's command and in the URLs of its taps."""
    yield from _select_unmasked(credentials.find_in_command(header.command))
    for tap in header.taps:
        yield from _select_unmasked(credentials.find_in_url(tap.url))


def find_in_http(target: str, headers: Iterable[Sequence[str]]) -> Iterator[str]:
    """Those in one request, or in one reply, whose target is empty."""
    return _select_unmasked(
        chain(credentials.find_in_url(target), credentials.find_in_headers(headers))
    )


def find_in_run(run: Run) -> Iterator[str]:
    yield from find_in_header(run.header)
    for request in run.request_heads():
        yield from find_in_http(request.target, request.headers)
    for reply in run.entries_of(Reply):
        yield from find_in_http("", reply.headers)


def _select_unmasked(found: Iterable[credentials.NamedCredential]) -> Iterator[str]:
    for name, value in found:
        min_length = 1 if _ONCE_EXEMPT.search(name) else _MIN_LENGTH
        if len(value.strip()) >= min_length and MASK not in value:
            yield value.strip()
