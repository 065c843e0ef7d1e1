import pytest

REPORT = "price: £23.40\nrating: 4 out of 5\nstock: 12 available\n"


def test_the_demo_replays_and_catches_a_change_beside_modules_named_like_ours(cli):
    for name in "replay.py", "evidence.py", "recorder.py", "redact.py":
        (cli.folder / name).write_text("raise SystemExit('the wrong module')")
    env = {"PYTHONPATH": str(cli.folder), "PATH": "/nowhere"}
    printed = cli("demo", env=env).stdout
    assert REPORT in printed
    assert "SmolLM2-135M-Instruct" in printed
    assert "Replay left the recording at step 2" in printed
    assert 'now       Goal: open "Salt Roads by Bicycle"' in printed
    assert 'click link "Travel"' in cli("show", "demo", env=env).stdout
    assert REPORT in cli("replay", "demo", env=env).stdout


def test_live_says_how_to_install_what_is_missing(cli):
    said = cli("demo", "--live", env={"PATH": "/nowhere"}, code=2).stderr
    assert "apt install chromium" in said
    assert "llama.cpp" in said


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_a_live_recording_replays_every_time_with_the_parts_stopped(chromium, llama, cli):
    assert REPORT in cli("demo", "--live").stdout
    recorded = cli.json("show", "live-demo/1")
    assert [check["ok"] for check in recorded["checks"]] == [True] * 4
    assert {cli("replay", "live-demo").stdout for _ in range(20)} == {recorded["stdout"]}
