"""`verify --signer`, on files of public keys and of allowed signers."""

import shutil
import subprocess

import pytest

from stillframe import publish, verify
from stillframe._core.evidence.base.errors import BadInput
from tests.fixtures.bundles import chat
from tests.fixtures.needs import lacking
from tests.vectors.test_second_verifier import second


@pytest.fixture
def keys(tmp_path):
    """The public keys of Ann, of Bob, and of an authority that has certified Ann's."""
    if not shutil.which("ssh-keygen"):
        lacking("ssh-keygen")
    names = "ann", "bob", "authority"
    for name in names:
        subprocess.check_call(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name])
    certify = ["ssh-keygen", "-qs", "authority", "-I", "ann", "-n", "ann@shop.test", "ann.pub"]
    subprocess.check_call(certify, cwd=tmp_path)
    return {name: (tmp_path / f"{name}.pub").read_text().strip() for name in names}


@pytest.fixture
def signed(store, stored, tmp_path, keys):
    stored(*chat("hello"), name="run")
    return lambda key: publish("run", out=tmp_path / "out", sign=tmp_path / key, store=store).folder


@pytest.mark.parametrize(
    ("key", "is_accepted"),
    [
        (
            "ann",
            {
                "# ours\n\n{bob}\r\n  {ann}\r\n": True,
                "{bob} was {ann}": False,
                'a@b namespaces="git" {ann}\nc@d,e@f namespaces="still*" {ann}': True,
                'a@b valid-after="20200101",valid-before="29990101" {ann}': True,
                'a@b valid-after="29990101" {ann}': False,
                "a@b cert-authority {ann}": False,
                "a@b unknown-option {ann}": False,
            },
        ),
        (
            "ann-cert.pub",
            {
                "*@shop.test cert-authority {authority}": True,
                "*@other.test cert-authority {authority}": False,
                "*@shop.test {authority}": False,
            },
        ),
    ],
)
def test_both_verifiers_read_a_file_as_openssh_does(signed, keys, tmp_path, key, is_accepted):
    folder, file = signed(key), tmp_path / "signers"
    for lines, expected in is_accepted.items():
        file.write_text(lines.format(**keys))
        assert verify(folder, signer=str(file)).ok is expected, lines
        assert (second(folder, "--signer", file)[0] == 0) is expected, lines


def test_what_the_first_release_took_as_a_key_is_still_read(signed, keys, tmp_path):
    folder, file = signed("ann"), tmp_path / "signers"
    assert verify(folder, signer=str(tmp_path / "ann")).ok
    for options in 'command="echo a b",no-pty', "no-pty", "host.test":
        file.write_text(f"{options} {keys['ann']}\n")
        assert verify(folder, signer=str(file)).ok
    file.write_text(f"# {keys['ann']}\n")
    with pytest.raises(BadInput, match="neither a file of public SSH keys"):
        verify(folder, signer=str(file))
