"""The commands of the manual that tests/docs does not run. It runs every other one."""

import re

# A pattern for the start of a command, and the test that does the same with ports of its own.
ELSEWHERE = {
    r"\./dev demo": "stillframe/test_demo.py::test_a_live_recording_replays",
    r"llama-quantize |llama-server -m |curl .*/health": "replay/retest/test_real_models.py::test_",
    r".*docs/recipes/\w+\.|firefox-esr ": "recipes/test_recipes.py::test_",
    r"dask |stillframe verify --cluster ": "evidence/test_cluster.py::test_a_command_gives",
    r"stillframe (push|pull) .*s3://": "evidence/transfer/test_copying.py::test_the_commands_with",
}
# The same, and the reason.
NOWHERE = {
    r"(\w+=\w+ )?\./dev test": "runs these tests",
    r"(pip|pkg) install |uv venv ": "installs packages",
    r"termux-|adb |scp |chromium-browser |llama-server -hf ": "needs a phone",
}


def is_unrun(command):
    return command.language == "sh" and any(
        re.match(it, command.text) for it in ELSEWHERE | NOWHERE
    )
