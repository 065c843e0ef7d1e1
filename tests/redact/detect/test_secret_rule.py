from pathlib import Path

import pytest

from tests.fixtures.bundles import all_text, chat, records

EXAMPLE = Path(__file__).parents[3] / "examples/plugin/stillframe_example/secret_rule.py"


def rule(find, name="mine", hole_class="ID"):
    return f"""
        import re, sys
        from stillframe.plugins.secret_rules import SecretRule
        PLUGIN = SecretRule(name={name!r}, hole_class={hole_class!r}, find={find})
    """


@pytest.fixture
def run(stored):
    stored(*chat("Pay EMP-204817 at ann@shop.test", ["Paid EMP-9", "90011", " too"]), name="a")


def test_a_plugin_hides_more_under_the_same_root(run, cli, install_plugin, tmp_path):
    before = cli.json("publish", "a", "--out", "before")
    assert "204817" in all_text(tmp_path / "before")
    install_plugin("secret_rules", EXAMPLE.read_text() + "PLUGIN = RULE")
    after = cli.json("publish", "a", "--out", "after")
    prompt, response = records(tmp_path / "after")
    assert prompt["messages"][0]["text"] == "Pay ⟦ID1⟧ at ⟦EMAIL1⟧"
    assert response["text"] == "Paid ⟦ID2⟧ too"
    assert "90011" not in all_text(tmp_path / "after")
    assert after["root"] == before["root"]
    cli("verify", "after", "--expect", before["root"], env={"STILLFRAME_PLUGINS": "off"})
    cli("publish", "a", "--out", "kept", "--keep", "EMP-204817")
    assert "204817" in all_text(tmp_path / "kept")


@pytest.mark.parametrize(("off", "label"), [("KEY", "EMAIL1"), ("EMAIL", "KEY1")])
def test_a_value_is_hidden_if_either_rule_that_finds_it_is_on(run, cli, install_plugin, off, label):
    install_plugin("secret_rules", rule("lambda text: ['ann@shop.test']", hole_class="KEY"))
    (cli.folder / "policy.toml").write_text(f'off = ["{off}"]')
    hidden = cli.json("publish", "a", "--out", "out", "--policy", "policy.toml")["hidden"]
    assert [item["label"] for item in hidden] == [label]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (rule("lambda text: {}[text]"), "'mine' raised KeyError"),
        (rule("lambda text: (int(text) for _ in 'x')"), "'mine' raised ValueError"),
        (rule("lambda text: sys.exit(0)"), "'mine' raised SystemExit"),
        (rule("lambda text: None"), "'mine' did not return an iterable of str"),
        (rule("lambda text: 'EMP-204817'"), "'mine' did not return an iterable of str"),
        (rule("re.compile('EMP').finditer"), "'mine' did not return an iterable of str"),
        (rule("lambda text: []", name="email"), "'email', which is taken"),
        (rule("lambda text: []", hole_class="BADGE"), "'BADGE' is not one of"),
    ],
)
def test_a_broken_rule_stops_publish(run, cli, install_plugin, tmp_path, source, complaint):
    install_plugin("secret_rules", source)
    error = cli("publish", "a", "--out", "out", code=2, env={"STILLFRAME_LOG": "debug"}).stderr
    assert complaint in error
    assert "ann@shop.test" not in error
    assert [path.name for path in tmp_path.iterdir()] == [".stillframe"]


def test_sealing_and_verifying_load_no_rule(run, cli, install_plugin):
    root = cli.json("publish", "a", "--out", "out")["root"]
    install_plugin("secret_rules", "raise RuntimeError")
    assert cli.json("seal", "a")["root"] == root
    cli("verify", "out", "--expect", root)
