import base64
import random
import re
import uuid

import pytest

from stillframe._core.replay.differences import Difference
from stillframe._core.replay.nonces import find_nonces


def flags(path, recorded, now):
    return [nonce.flag for nonce in find_nonces([Difference(path, recorded, now)], str)]


@pytest.mark.parametrize(
    ("template", "draw"),
    [
        ("Session: {}. Go on.", lambda rng: rng.randbytes(8).hex()),
        ("GET /v1/jobs/{}/status", lambda rng: str(uuid.UUID(int=rng.getrandbits(128)))),
        ("Save it as job-{}.pdf", lambda rng: base64.b32encode(rng.randbytes(15)).decode()),
        ("It is {} now", lambda rng: f"{1798674000 + rng.random() * 1e5:.3f}"),
        (
            "At {}, look",
            lambda rng: f"2026-12-30T10:{rng.randrange(10, 60)}:{rng.randrange(60):02}Z",
        ),
        ("({})", lambda rng: str(rng.randrange(10**11, 10**12))),
    ],
)
def test_a_suggested_pattern_fits_the_whole_value_of_a_later_run(template, draw):
    rng = random.Random(1)
    for _ in range(50):
        recorded, now, later = (draw(rng) for _ in range(3))
        [(flag, pattern)] = flags("m[0].content", template.format(recorded), template.format(now))
        assert flag == "--volatile"
        assert re.findall(pattern, template.format(later)) == [later]


@pytest.mark.parametrize(
    ("recorded", "now"),
    [
        ("open the book", "open the atlas"),
        ("pay 1200", "pay 1300"),
        ("gpt-4o-mini", "gpt-4o-nano"),
        ("claude-3-haiku", "claude-3-sonnet"),
        ("PROJ-1234", "PROJ-9999"),
        ("2026-12-25", "25/12/2026"),
        ("2026-12-25", "2026-12-26"),
        ("keep 5f3a9c21d07e", "drop b81e44c6a290"),
        ("5f3a9c21d07e", None),
        ("hunter2pass", "wrongpass99"),
        ('fill("x7Kq20bZ1wp")', 'fill("Zq81mXw0b2k")'),
        ("(12000000)", "(13000000)"),
    ],
)
def test_a_change_that_means_something_gets_no_flag(recorded, now):
    assert not flags("text", recorded, now)
