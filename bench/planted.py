"""Texts with one planted value each, or none, for measuring recall and false alarms.

The cases are synthetic and model-labelled. The vendors' prefixes were listed after they were
written, so the recall of credentials is no blind test. Do not tune the rules on them.
"""

import json
import string
import uuid
from base64 import urlsafe_b64encode
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
CASES_PER_KIND = 12


class Case(NamedTuple):
    group: str
    text: str
    value: str

    def is_in(self, found):
        """Whether what was found covers the value. In harmless text, anything found counts."""
        return any(self.group == "harmless" or self.value in secret for secret in found)


def planted(rng):
    def some(size, letters=ALNUM):
        return "".join(rng.choices(letters, k=size))

    def digits(size):
        return some(size, string.digits)

    def a_uuid():
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    def jwt():
        parts = {"alg": "RS256"}, {"sub": digits(9), "exp": int(digits(10))}
        texts = [urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts]
        return ".".join([*texts, some(86)])

    def card():
        start = rng.choice(["4", "52", "6011"])
        start += digits(15 - len(start))
        doubled = [sum(divmod(int(d) * (2 - n % 2), 10)) for n, d in enumerate(reversed(start))]
        number = start + str(-sum(doubled) % 10)
        return rng.choice(["", " ", "-"]).join(number[at : at + 4] for at in range(0, 16, 4))

    anywhere = "{}", "Your new key is {}. Keep it safe.", "<code>{}</code>", "export TOKEN={}"
    named = 'api_key = "{}"', "curl -H 'Authorization: Bearer {}'", "client_secret: {}"
    prose = "{}", "Contact: {}, weekdays", '[4] textbox "Details" value={}'
    kinds = {
        "credential": [
            (lambda: "sk-proj-" + some(74) + "T3BlbkFJ" + some(74), anywhere),
            (lambda: "sk-ant-api03-" + some(93, ALNUM + "-_") + "AA", anywhere),
            (lambda: "ghp_" + some(36), anywhere),
            (lambda: "glpat-" + some(20), anywhere),
            (lambda: "hf_" + some(34, string.ascii_letters), anywhere),
            (lambda: "AKIA" + some(16, string.ascii_uppercase + "234567"), anywhere),
            (lambda: "AIza" + some(35), anywhere),
            (lambda: f"xoxb-{digits(12)}-{digits(13)}-{some(24)}", anywhere),
            (lambda: "rk_live_" + some(24), anywhere),
            (lambda: "lin_api_" + some(40), anywhere),
            (lambda: "dapi" + some(32, HEX), anywhere),
            (lambda: f"PMAK-{some(24, HEX)}-{some(34, HEX)}", anywhere),
            (jwt, anywhere),
            (lambda: some(32, HEX), named),
            (lambda: some(40), named),
            (a_uuid, named),
        ],
        "personal": [
            (lambda: f"{some(5, string.ascii_lowercase)}.{digits(2)}@post.example.org", prose),
            (lambda: f"+49 30 {digits(4)} {digits(4)}", prose),
            (lambda: f"(212) 5{digits(2)}-{digits(4)}", prose),
            (lambda: f"07{digits(3)} {digits(6)}", prose),
            (lambda: f"9{digits(4)} {digits(5)}", prose),
            (card, prose),
            (a_uuid, ["https://assistant.example/chat/{}", "/api/threads/{}/messages"]),
            (lambda: some(22), ["https://files.example/s/{}", "https://a.example/?state={}"]),
            (lambda: some(26, "abcdefghijklmnopqrstuv0123456789"), ["/index.php?PHPSESSID={}"]),
            (lambda: "C0" + some(9, string.ascii_uppercase + "0123456789"), ["/archives/{}"]),
        ],
        "harmless": [
            (lambda: f"€{digits(1)},{digits(3)}.{digits(2)}", prose),
            (lambda: f"2025-0{rng.randint(1, 9)}-1{digits(1)} 1{digits(1)}:3{digits(1)}", prose),
            (lambda: f"{digits(3)}.0.{digits(4)}.{digits(2)}", ["Chrome/{}", "version {}"]),
            (lambda: some(40, HEX), ["commit {}", "https://git.example/a/b/commit/{}"]),
            (lambda: some(64, HEX), ["sha256:{}", "{}  model-Q4_K_M.gguf"]),
            (lambda: some(32, HEX.upper()), ["frameId={}", "loaderId {}"]),
            (lambda: f"978-{digits(1)}-{digits(3)}-{digits(5)}-{digits(1)}", ["ISBN {}"]),
            (lambda: "17" + digits(11), ["timestamp {}", "https://a.example/ping?ts={}"]),
            (lambda: " ".join(digits(3) for _ in range(4)), ['viewBox="{}"', "M{} z"]),
            (lambda: digits(8), ["https://news.example/item?id={}", "order of {} units"]),
            (lambda: some(8, HEX), ["/static/app.{}.js", "class=css-{}"]),
            (lambda: "chatcmpl-" + some(29), ["id: {}"]),
        ],
    }
    for group, makers in kinds.items():
        for make, settings in makers:
            for _ in range(CASES_PER_KIND):
                text = rng.choice(settings).format(value := make())
                yield Case(group, rng.choice([text, json.dumps({"content": text})]), value)
