import stat

import pytest

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.redact.policy import Policy, decode_secrets_file

POLICY = Policy(hide=('a "b"\\\n\x7f é😀',), patterns=(r"ORD-\d+",), off=("PHONE",), steps="2:5")


def test_a_policy_round_trips_through_a_private_file(tmp_path):
    POLICY.save(path := tmp_path / "policy.toml")
    assert Policy.load(path) == POLICY
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_reads_alike_however_it_was_saved(tmp_path, encoding):
    text = POLICY.to_toml().replace("steps", "\nSteps").replace("PHONE", "phone")
    (path := tmp_path / "policy.toml").write_text(text, encoding, newline="\r\n")
    assert Policy.load(path) == POLICY


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('hids = ["a"]', "Did you mean hide"),
        ("patterns = ['(']", "no regular expression"),
        ('patterns = ["\\d+"]', "single quotes"),
        ('steps = "5:2"', "out of order"),
        ('runs = "a"', "no range"),
        ('kinds = ["prompts"]', "not one of"),
        ('hide = [""]', "empty"),
        ("hide = [1.5]", "list of texts"),
        ("names = 3", "Expected"),
        ('hosts = ["https://a.test/"]', "only a name"),
        ("[hide]", "list of texts"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, line, complaint):
    (path := tmp_path / "policy.toml").write_text(f'# hide steps\nkeep = ["x"]\n{line}\n')
    with pytest.raises(BadInput, match=complaint) as error:
        Policy.load(path)
    assert "line 3" in str(error.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zoë\n", "cp1252"),  # Also valid UTF-16.
        ('hide = ["José"]\n', "cp1252"),
        ("Иван\n", "cp1251"),
        ("東京\n", "shift_jis"),
        ("Oslo\n", "utf-16-le"),
    ],
)
def test_a_file_whose_encoding_would_be_a_guess_is_refused(text, encoding):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        decode_secrets_file(text.encode(encoding), "hide.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["Zoë\n", "ab", "東京", "Иван\n", "p@$$_-#!\n", "😀😀"])
def test_a_short_unicode_file_reads_exactly(text, encoding):
    assert decode_secrets_file(text.encode(encoding), "hide.txt") == text
