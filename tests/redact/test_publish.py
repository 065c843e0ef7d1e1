import signal
import subprocess
import sys

from stillframe import publish
from stillframe._core.redact.publish import staging_folder

KILLED = """
import os, signal, sys, stillframe
from stillframe._core.redact import publish
publish._verify = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
stillframe.publish("last", out=sys.argv[1], store=sys.argv[2])
"""


def test_publish_clears_a_dead_draft_and_nothing_else(stored, store, tmp_path):
    stored()
    (near := tmp_path / "near").mkdir()
    (own := near / ".stillframe-draft-notes").mkdir()
    (own / "kept").touch()
    (link := near / f".stillframe-draft-{'0' * 16}").symlink_to(own)
    with staging_folder(near) as live:
        killed = subprocess.run([sys.executable, "-c", KILLED, near / "out", store.path])
        assert killed.returncode == -signal.SIGKILL
        [dead] = set(near.iterdir()) - {own, link, live}
        assert (dead / "bundle/SHA256SUMS").exists()
        publish("last", out=near / "out", store=store)
        assert set(near.iterdir()) == {own, link, live, near / "out"}
    assert (own / "kept").exists()
    assert not live.exists()
