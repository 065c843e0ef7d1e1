import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import urllib3

from stillframe import launchers
from stillframe.agent.errors import AgentError, BadUsage


def listens(url):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind(chromium, llama, ending):
    # Chromium keeps a socket in the folder, and pytest's own are too long a path for one.
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [sys.executable, "-m", "stillframe.agent.parts"],
            env=os.environ | {"TMPDIR": folder},
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        try:
            urls = [process.stdout.readline().strip().partition("=")[2] for _ in range(3)]
            assert all(map(listens, urls))
            assert any(Path(folder).iterdir())
        finally:
            process.send_signal(ending)
        assert process.wait(30) == (0 if ending == signal.SIGINT else -ending)
        deadline = time.monotonic() + 20
        while any(Path(folder).iterdir()) or any(map(listens, urls)):
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_all_that_is_missing_is_listed_with_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("STILLFRAME_CHROMIUM", "no-such-browser")
    monkeypatch.delenv("STILLFRAME_LLAMA_SERVER", raising=False)
    monkeypatch.setitem(sys.modules, "gguf", None)
    browser, server, model = launchers.find_missing()
    assert "STILLFRAME_CHROMIUM is 'no-such-browser'" in browser
    assert "brew install llama.cpp" in server
    assert "The `live` extra is needed" in model
    assert launchers.find_missing(browser=False, model=False) == [server]
    with pytest.raises(launchers.NotInstalled):
        launchers.ensure_small_model()
    firefox, npm = launchers.find_missing(
        browser=False, server=False, model=False, firefox=True, npm=True
    )
    assert "STILLFRAME_FIREFOX" in firefox
    assert "apt install npm" in npm


def test_an_unknown_model_size_is_explained():
    with pytest.raises(BadUsage, match=r"135M, 360M, 1\.7B"):
        launchers.ensure_small_model("7B")


def test_a_bad_model_file_is_explained(llama, tmp_path):
    file = tmp_path / "model.gguf"
    with pytest.raises(BadUsage, match="No such file"), launchers.start_llama_server(file):
        pass
    file.write_text("<html>")
    with pytest.raises(BadUsage, match="not a GGUF file"), launchers.start_llama_server(file):
        pass
    file.write_text("GGUF, cut short")
    with pytest.raises(AgentError, match="llama-server"), launchers.start_llama_server(file):
        pass


def test_two_callers_convert_once_and_see_a_whole_file(model_file, monkeypatch, tmp_path):
    written = []

    def write_slowly(files, name, out):
        written.append(out)
        out.write_text("half")
        time.sleep(0.2)
        out.write_text("whole")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("stillframe.launchers.model_file._download", lambda model: {})
    monkeypatch.setattr("stillframe.launchers.gguf_writer.write_gguf", write_slowly)
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda _: launchers.ensure_small_model().read_text(), range(2)))
    assert (seen, len(written)) == (["whole", "whole"], 1)


def test_the_site_says_404_for_an_unknown_page(site):
    assert [urllib3.request("GET", site + path).status for path in ("", "nothing")] == [200, 404]
