import hashlib
import threading

import pytest
from aiohttp import web

from stillframe._core.evidence.datamodel.provenance import Telemetry
from stillframe._core.recorder import device, provenance


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)


@pytest.fixture
def only_programs_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda **says: put(
        tmp_path, {k.replace("_", "-"): f"#!/bin/sh\necho '{v}'\n" for k, v in says.items()}
    )


def test_a_real_model_is_known_by_its_hash_build_and_speed(llama, model_file, agents, cli):
    agents.record(llama, "ask('Hello', max_tokens=4)")
    run = cli.json("show", "last")
    service = run["provenance"]["services"]["API"]
    with model_file.open("rb") as file:
        assert service["model_sha256"] == hashlib.file_digest(file, "sha256").hexdigest()
    assert service["version"].startswith("llama.cpp b")
    assert "temperature" in service["sampling"]
    assert run["events"][1]["tokens_per_second"] > 0
    script = hashlib.sha256((cli.folder / "agent.py").read_bytes()).hexdigest()
    assert run["provenance"]["scripts"] == {"agent.py": script}


def test_a_model_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = tmp_path / "model.gguf"
    model.write_bytes(b"one")
    assert provenance.hash_model_file(model) == hashlib.sha256(b"one").hexdigest()
    [kept] = tmp_path.glob("stillframe/hashes/*")
    kept.write_text("0" * 64)
    assert provenance.hash_model_file(model) == "0" * 64
    model.write_bytes(b"other")
    assert provenance.hash_model_file(model) == hashlib.sha256(b"other").hexdigest()
    assert provenance.hash_model_file(tmp_path / "absent") is None


def test_a_server_shaped_like_ollama_gives_its_models_hash(service):
    shown = {"modelfile": f"FROM /m/sha256-{'a' * 64}\n", "parameters": "top_k    20"}
    replies = {"/api/version": {"version": "0.9.0"}, "/api/show": shown}

    @service.handles
    async def answer(request):
        return web.json_response(replies.get(request.path, {}))

    found = provenance.describe_model_server(service.url, "/api/chat", "qwen3:0.6b")
    assert (found.version, found.model_sha256) == ("Ollama 0.9.0", "a" * 64)
    assert (found.model, found.sampling) == ("qwen3:0.6b", {"top_k": 20})


def test_termux_gives_battery_and_temperature(only_programs_in):
    only_programs_in(termux_battery_status='{"percentage": 54, "temperature": 31.5}')
    assert device.read_telemetry() == Telemetry(battery=54, temperature=31.5)


def test_macos_gives_battery_and_temperature(only_programs_in):
    only_programs_in(
        pmset=" -InternalBattery-0 (id=1)\t87%; charging", ioreg='  "Temperature" = 3055'
    )
    assert device.read_telemetry() == Telemetry(battery=87, temperature=30.55)


def test_linux_gives_what_it_has_and_never_zero_for_what_it_lacks(only_programs_in, tmp_path):
    assert device.read_telemetry(tmp_path) == Telemetry(battery=None, temperature=None)
    mouse = {"type": "Battery", "scope": "Device", "capacity": "5"}
    put(tmp_path / "sys/class/power_supply/A-mouse", mouse)
    put(tmp_path / "sys/class/power_supply/BAT0", {"type": "Battery\n", "capacity": "0\n"})
    put(
        tmp_path / "sys/class/thermal",
        {"thermal_zone0/temp": "41000", "thermal_zone1/temp": "52500"},
    )
    assert device.read_telemetry(tmp_path) == Telemetry(battery=0, temperature=52.5)


def test_asking_a_server_leaves_no_connection_open(scripted_model):
    server, closed = scripted_model(pages={"/props": {"a": 1}}), threading.Semaphore(0)
    server.close_request = lambda connection: (connection.close(), closed.release())
    for path, expected in [("/props", {"a": 1}), ("/absent", {})]:
        assert provenance.fetch_json(server.root, path) == expected
        assert closed.acquire(timeout=30)
