"""Which commands may reach the network past the hooks and the proxy."""

import pytest

from stillframe._core.recorder.capture.programs import find_unhooked


def found(script, has_proxy=True):
    return list(find_unhooked(["sh", "-c", script], has_proxy=has_proxy))


@pytest.mark.parametrize(
    "script",
    [
        "export PYTHONPATH=.; python3 agent.py",
        "env NODE_OPTIONS=--trace-warnings node agent.js",
        "export no_proxy=localhost; curl localhost",
        "unset PYTHONPATH",
        "env -i python3 agent.py",
        "timeout 5 python3 -u -I agent.py",
        '"$CHROME" --headless &',
        "exec $LIBDIR/$APPNAME",
        "curl --noproxy '*' localhost",
        "echo hello | perl",
        "exec 3<>/dev/tcp/127.0.0.1/80",
        "find . -exec perl {} +",
        "cd elsewhere; ./tool",
        "cd elsewhere; sh tool.sh",
    ],
)
def test_what_may_escape_is_named(script):
    assert found(script)


@pytest.mark.parametrize(
    "script",
    [
        "cd work && PYTHONPATH=src:$PYTHONPATH python3 -u agent.py -I",
        'export PYTHONPATH="src:${PYTHONPATH}"; X=1 node agent.js',
        "python3 -c 'import os; perl'",
        "for i in 1 2; do echo $i; curl localhost; done",
    ],
)
def test_what_stays_in_the_session_is_not(script):
    assert not found(script)


def test_a_script_is_named_for_what_it_runs(tmp_path):
    script = tmp_path / "browser"
    script.write_text("#!/bin/sh\nexec $LIBDIR/browser\n")
    script.chmod(0o755)
    assert found(str(script)) == ["browser"]


def test_curl_is_not_captured_without_our_proxy():
    assert found("curl localhost", has_proxy=False) == ["curl"]
