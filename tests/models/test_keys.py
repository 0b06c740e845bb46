import stat
import subprocess

import pytest
from click.testing import CliRunner

from edge_runtime.common.errors import UserError
from edge_runtime.models.keys import generate_keys, is_signed_by, load_public_key, load_signing_key
from trainer.cli import commands


def keygen(folder):
    return CliRunner().invoke(commands, ["keygen", "--out", str(folder)])


def test_only_its_owner_can_read_the_private_key(tmp_path):
    assert keygen(tmp_path / "new").exit_code == 0
    assert stat.S_IMODE((tmp_path / "new/site.key").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["site.key", "site.pub"])
def test_a_key_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("the only copy")
    result = keygen(tmp_path)
    assert result.exit_code == 1
    assert "there is a key here already" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "the only copy"}


def test_openssl_reads_the_keys_and_signs_alike(tmp_path):
    private, public = generate_keys(tmp_path)
    derived = subprocess.check_output(["openssl", "pkey", "-in", private, "-pubout"])
    assert derived == public.read_bytes()
    signature = subprocess.check_output(
        ["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", private, "-in", public]
    )
    assert is_signed_by([load_public_key(public)], derived, signature)


def test_a_key_saved_by_notepad_still_loads(tmp_path):
    private, public = generate_keys(tmp_path)
    public.write_text(public.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_public_key(public) == load_signing_key(private).verify_key


def test_the_wrong_file_is_named_for_what_it_is(tmp_path):
    private, public = generate_keys(tmp_path)
    with pytest.raises(UserError, match="this is the public key"):
        load_signing_key(public)
    with pytest.raises(UserError, match="this is the private key"):
        load_public_key(private)
    with pytest.raises(UserError, match="cannot be read"):
        load_public_key(tmp_path / "absent.pub")
    public.write_bytes(public.read_bytes()[:50])
    with pytest.raises(UserError, match="damaged"):
        load_public_key(public)
