import pytest

from stillframe._core.evidence.base import config
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.replay.options import ReplayOptions, choose_options

CONFIG = "[replay]\nignore = ['nonce']\nvolatile = ['job-\\d+']\nany_order = true\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(config.VARIABLE, raising=False)
    return tmp_path / "stillframe.toml"


@pytest.mark.parametrize(
    "text", [CONFIG, CONFIG.replace("['nonce']", "'nonce'").replace("any_order", "Any-Order")]
)
def test_arguments_add_to_the_config_file(file, text):
    file.write_text(text)
    assert choose_options(ignore="oauth_*", volatile=["a", r"job-\d+"]) == ReplayOptions(
        any_order=True, ignore=("nonce", "oauth_*"), volatile=(r"job-\d+", "a")
    )
    assert not any(config.tool_kinds())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ignore", "ignored", "line 2: there is no setting `ignored`"),
        ("'nonce'", "3", "line 2: `ignore` must be a list of names"),
        ("'nonce'", "''", "line 2: `` names no field"),
        ("job-", "job(", r"line 3: `job\(.*` is not a regular expression"),
        ("'job-\\d+'", '"job-\\d+"', "line 3.*single quotes"),
        ("'job-\\d+'", '"\\bjob"', "line 3.*single quotes"),
        ("true", "'no'", "line 4: `any_order` must be true or false"),
        ("any_order = true", "IGNORE = 'x'", "`ignore` is given twice"),
    ],
)
def test_a_mistake_in_the_file_is_reported_with_its_line(file, old, new, message):
    file.write_text(CONFIG.replace(old, new))
    with pytest.raises(BadInput, match=message):
        choose_options()


@pytest.mark.parametrize(
    "given", [{"volatile": "("}, {"volatile": "a{99999999999}"}, {"ignore": [3]}, {"ignore": ""}]
)
def test_a_bad_argument_is_refused(file, given):
    with pytest.raises(BadInput, match=next(iter(given))):
        choose_options(**given)
