from hashlib import sha256

from tests.fixtures.long_runs import long_chat, page


def test_what_was_lost_is_not_taken_for_the_same_decision(cli, stored):
    run = stored(*long_chat(2), name="hurt")
    assert "made the same decisions" in cli("diff", "hurt", "hurt").stdout
    run.blobs.loose_path(sha256(page(2).encode()).digest()).unlink()
    printed = cli("diff", "hurt", "hurt", code=1).stdout
    assert "a run is damaged here" in printed and "made the same decisions" not in printed
