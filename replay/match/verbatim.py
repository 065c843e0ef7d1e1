"""Keys for prompts that are sent byte for byte as they were recorded, as most are.

Such a key is a hash of the hashes of the prompt's pieces, so it costs only what is new in it. A
prompt that differs at all is matched by its canonical key instead.
"""

from hashlib import sha256

from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.pieces import CutBody
from stillframe._core.evidence.run import Tap
from stillframe._core.replay.match.request_key import KeyRules, RequestKey, http_key


class VerbatimKeys:
    def __init__(self, rules: KeyRules) -> None:
        self._rules = rules
        self._hashes = RecentCache[bytes, bytes]()

    def key(self, head: Request, body: CutBody, tap: Tap | None) -> RequestKey | None:
        """`head` is the request without its body. None where the body has to be read.

        That is so for an RPC, which has an id, and for a rule that says which fields it has met.
        """
        if len(body) == 1 or self._rules.ignore or any(b'"method"' in gap for gap in body[::2]):
            return None
        self._hashes.trim()
        hashes = [sha256(gap).digest() for gap in body[::2]]
        for piece in body[1::2]:
            known = self._hashes.get(piece)
            hashes.append(known or self._hashes.add(piece, sha256(piece).digest(), len(piece)))
        key = http_key(head, tap, self._rules)
        return key._replace(text=key.text + sha256(b"".join(hashes)).digest())
