"""Sticks as files. mtools fills and reads them, so nothing is mounted on the host."""

import hashlib
import os
from pathlib import Path

from tests.vm.image import host

_PARTITION_SECTOR = 2048


class BlankExfatStick:
    """As a Mac formats one: a small FAT partition, then the one that people see."""

    def __init__(self, path: Path):
        self.path = path
        second = path.with_suffix(".exfat")
        second.write_bytes(bytes(30 << 20))
        host("mkfs.exfat", second)
        path.write_bytes(bytes(9 << 20) + second.read_bytes())
        host("sfdisk", path, input=b"start=1MiB, size=8MiB, type=ef\nstart=9MiB, type=7")
        host("mkfs.vfat", "--offset", _PARTITION_SECTOR, path, 8 << 10)


class Stick:
    def __init__(self, path: Path, content: Path, partitioned=True, size_mib=64):
        self.path = path
        path.write_bytes(b"")
        os.truncate(path, size_mib << 20)
        first_sector = _PARTITION_SECTOR if partitioned else 0
        if partitioned:
            host("sfdisk", path, input=f"start={first_sector}, type=c".encode())
        host("mkfs.vfat", "-F", "32", "--offset", first_sector, path)
        self._volume = f"{path}@@{first_sector * 512}"
        host("mcopy", "-s", "-i", self._volume, *content.iterdir(), "::")

    def copy_to(self, folder: Path) -> Path:
        folder.mkdir()
        host("mcopy", "-s", "-i", self._volume, "::*", folder)
        return folder

    def fingerprint(self):
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
