"""The system's programs that tests use. Without one a test is skipped, which CI forbids."""

import shutil

import pytest

PEERS = {
    "cc", "ip", "mbpoll", "openssl", "pdftotext", "sh", "socat", "strace", "systemd-analyze",
    "unshare",
}  # fmt: skip


def need(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"install {program}")
