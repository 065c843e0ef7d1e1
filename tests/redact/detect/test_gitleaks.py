import json

import pytest

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.redact.detect.gitleaks.rules import RuleSet
from tests.fixtures.bundles import all_text, chat

BADGE = "[[rules]]\nid = 'badge'\nregex = 'badge ([A-Z]+)-(\\w+)'\n"
TEXT = "badge AB-aaaa\nbadge CD-x7k2 # test\nbadge EF-demo9"


def find(tmp_path, config, text=TEXT):
    (tmp_path / "rules.toml").write_text(config)
    return set(RuleSet(str(tmp_path / "rules.toml")).find(text))


@pytest.mark.parametrize(
    ("more", "secrets"),
    [
        ("", "AB CD EF"),
        ("secretGroup = 2", "aaaa x7k2 demo9"),
        ("secretgroup = 2\nentropy = 2", "demo9"),
        ("keywords = ['BADGE']", "AB CD EF"),
        ("keywords = ['other']", ""),
        ("path = '\\.tf$'", "AB CD EF"),
        ("[rules.allowlist]\nregexes = ['^AB$']", "CD EF"),
        ("[[rules.allowlists]]\nstopwords = ['c']\n[[rules.allowlists]]\nregexes = ['E']", "AB"),
        ("[[rules.allowlists]]\nregexTarget = 'match'\nregexes = ['demo', 'test']", "AB CD"),
        ("[[rules.allowlists]]\nregexTarget = 'line'\nregexes = ['# test$']", "AB EF"),
        ("[[rules.allowlists]]\ncondition = 'AND'\nregexes = ['A|C']\nstopwords = ['d']", "AB EF"),
        ("[[rules.allowlists]]\ncondition = 'AND'\nregexes = ['A']\npaths = ['.*']", "AB CD EF"),
        ("[allowlist]\nregexes = ['AB']\npaths = ['.*']", "CD EF"),
        ("[[allowlists]]\ntargetRules = ['badge']\nregexes = ['AB']", "CD EF"),
        ("[[allowlists]]\ntargetRules = ['other']\nregexes = ['AB']", "AB CD EF"),
    ],
)
def test_each_setting_of_a_rule_counts(tmp_path, more, secrets):
    assert find(tmp_path, BADGE + more) == set(secrets.split())


def test_a_pattern_has_the_syntax_of_go(tmp_path):
    rule = r"""[[rules]]
        regex = '''\Qa.b\E-(?i)[[:alpha:]]\p{Greek}\x{41}\z'''"""
    assert find(tmp_path, rule, "a.b-Zλa") == {"a.b-Zλa"}
    assert find(tmp_path, rule, "A.b-Zλa") == set()


def test_a_file_changes_and_disables_the_rules_of_the_one_that_it_extends(tmp_path):
    (tmp_path / "base.toml").write_text(BADGE + "[[rules]]\nid = 'word'\nregex = 'test'")
    extend = "[extend]\npath = 'base.toml'\n"
    assert find(tmp_path, extend) == {"AB", "CD", "EF", "test"}
    changes = "disabledRules = ['word']\n[[rules]]\nid = 'badge'\nsecretGroup = 2\nentropy = 1.5"
    assert find(tmp_path, extend + changes) == {"x7k2", "demo9"}


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("[[rules]]\nid = 'ahead'\nregex = 'a(?=b)'", "rule ahead: this is no regular expression"),
        (BADGE + "secretGroup = 3", "rule badge: its regex has no group 3"),
        (BADGE + "entropy = 'high'", "is not a gitleaks rule file"),
        ("hide = ['Ann']", "has no rule"),
        ("[extend]\npath = 'rules.toml'", "extends itself"),
        ("[extend]\npath = 'gone.toml'", "gone.toml cannot be read"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, config, complaint):
    with pytest.raises(BadInput, match=complaint):
        find(tmp_path, config)


def test_publish_hides_what_the_rules_find_and_names_those_that_it_cannot_apply(stored, cli):
    stored(*chat("Show badge QXZW-1", [json.dumps({"door": "north-771"})]), name="a")
    folder = cli.folder / "config"
    folder.mkdir()
    (folder / "rules.toml").write_text(
        f"""[extend]\nuseDefault = true\n{BADGE}
        [[rules]]\nid = 'door'\nregex = '"door": "(.+?)"'
        [[rules]]\nid = 'key-file'\npath = '.p12$'"""
    )
    (folder / "policy.toml").write_text("gitleaks = 'rules.toml'")
    for flag, name in ("--gitleaks", "rules"), ("--policy", "policy"):
        warnings = cli("publish", "a", "--out", name, flag, f"config/{name}.toml").stderr
        assert "rule key-file was not applied" in warnings
        assert "useDefault was not applied" in warnings
        text = all_text(cli.folder / name)
        assert "Show badge ⟦KEY1⟧-1" in text
        assert "north" not in text
