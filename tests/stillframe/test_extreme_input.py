"""Input that Python itself gives up on is bad input, and never a finding or a traceback."""

import resource
import subprocess
import sys

import pytest

from stillframe import Policy
from stillframe._core.evidence.base.errors import BadInput


@pytest.mark.parametrize(
    "pattern",
    ["a{99999999999}", "(?a)(?u)x", "(" * 9000 + ")" * 9000],
    ids=["repeat", "flags", "depth"],
)
def test_a_pattern_that_cannot_be_compiled_is_refused_wherever_one_is_taken(cli, tmp_path, pattern):
    (tmp_path / "log").write_text("a\n")
    (tmp_path / "map.toml").write_text(f"[[event]]\nkind = 'note'\nwhen = '{pattern}'\n")
    for arguments in (
        ("grep", "--regex", pattern),
        ("record", "--check", f"name={pattern}", "--", "true"),
        ("import", tmp_path / "log", "--map", tmp_path / "map.toml"),
    ):
        assert "Traceback" not in cli(*arguments, code=2).stderr
    with pytest.raises(BadInput, match="no regular expression"):
        Policy(patterns=(pattern,))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_a_file_that_does_not_fit_in_memory_is_refused(tmp_path):
    (tmp_path / "big.json").write_text("[" + "{}," * 15_000_000 + "{}]")
    done = subprocess.run(
        [sys.executable, "-m", "stillframe", "audit", "big.json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20)),
    )
    assert (done.returncode, "not enough memory" in done.stderr) == (2, True), done.stderr
