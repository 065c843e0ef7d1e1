"""Which link to explore next, and which to leave alone."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import parse_qsl, urlsplit

from stillframe._core.evidence.page_calls import origin_of_url
from stillframe._core.replay.site.link_rules import Link, find_reason_to_avoid

_DATA_FILE = re.compile(r"(?i)[^?]*\.(json|[ct]sv|xml|rss|atom|pdf|zip|gz|db|xlsx?)(\?|$)")


class Frontier:
    """Nearer pages come first, and files last. The kinds of address take turns, so that a limit is
    not used up on the rows of one table.
    """

    def __init__(self, known_urls: Iterable[str]) -> None:
        self.avoided: dict[str, str] = {}
        """By URL, what following it may do."""
        self._seen = set(known_urls)
        self._waiting: dict[str, tuple[bool, int, int]] = {}
        """By URL: whether it is a file, how far it is, and how many of its kind came before."""
        self._kinds: Counter[object] = Counter()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, page_url: str, links: Iterable[Link], distance: int | None) -> None:
        """Take the links of a page. With no distance, only note those that are to be avoided."""
        for link in links:
            url = link.url.partition("#")[0]
            if origin_of_url(url) != origin_of_url(page_url) or "@" in urlsplit(url).netloc:
                continue
            if reason := find_reason_to_avoid(link):
                self.avoided.setdefault(url, reason)
                self._waiting.pop(url, None)
            elif distance and url not in self._seen and url not in self.avoided:
                self._seen.add(url)
                kind = distance, _kind_of(url)
                self._waiting[url] = bool(_DATA_FILE.match(url)), distance, self._kinds[kind]
                self._kinds[kind] += 1

    def pop(self) -> tuple[str, int]:
        url = min(self._waiting, key=self._waiting.__getitem__)
        return url, self._waiting.pop(url)[1]


def _kind_of(url: str) -> object:
    parts = urlsplit(url)
    folder, _, last = re.sub(r"\d+", "0", parts.path).rstrip("/").rpartition("/")
    names = frozenset(name for name, _ in parse_qsl(parts.query, keep_blank_values=True))
    return folder, last.partition(".")[2], names
