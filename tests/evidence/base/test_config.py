import pytest

from stillframe._core.evidence.base import config
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tool_kinds import ToolKinds

CLEAN = '# Mine: £\n[tools]\nsnapshots = ["read_*"]\n\neffects = ["tap"]\n'
KINDS = ToolKinds(snapshots=("read_*",), effects=("tap",))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(config.VARIABLE, raising=False)
    return tmp_path / "stillframe.toml"


def test_no_file_classifies_nothing(file):
    assert config.tool_kinds() == ToolKinds()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("[tools]", "[Tools]").replace('["tap"]', '"tap"').encode(),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(file, data):
    file.write_bytes(data)
    assert config.tool_kinds() == KINDS


def test_the_variable_names_another_file(file, monkeypatch):
    monkeypatch.setenv(config.VARIABLE, "other.toml")
    with pytest.raises(BadInput, match=r"other\.toml.*STILLFRAME_CONFIG"):
        config.tool_kinds()
    file.with_name("other.toml").write_bytes(CLEAN.encode())
    assert config.tool_kinds() == KINDS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["tap"]', "[tap]", "not valid TOML.*line 5"),
        ('["tap"]', '["tap"', "not valid TOML.*line 5"),
        ("effects", "efects", "line 5: there is no setting `efects`"),
        ("[tools]", "[tool]", "line 2: there is no setting `tool`"),
        ('"read_*"', "3", "line 3: `snapshots` must be a list"),
        ('"tap"', '"read_*"', "line 5: .* is under both"),
    ],
)
def test_a_mistake_is_reported_with_its_line(file, old, new, message):
    file.write_bytes(CLEAN.replace(old, new).encode())
    with pytest.raises(BadInput, match=message):
        config.tool_kinds()
