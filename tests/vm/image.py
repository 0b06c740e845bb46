"""A bare Debian disk: what the kit names as its needs, a kernel, and the test's agent."""

import shutil
import subprocess
import zlib
from pathlib import Path

# Neither python3-venv nor pip: the kit must do without.
PACKAGES = "systemd,systemd-sysv,udev,dbus,kmod,python3,linux-image-amd64,e2fsprogs,sudo"
KIOSK_PACKAGES = ("cage", "chromium", "xwayland", "polkitd")
AGENT = Path(__file__).with_name("agent.py")
FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 1\n",  # without it no fsck runs
    "etc/hostname": "tbm\n",
    "etc/hosts": "127.0.0.1 localhost tbm\n",
    # A small initrd halves the boot.
    "etc/initramfs-tools/conf.d/small": "MODULES=list\nFSTYPE=ext4\n",
    "etc/initramfs-tools/modules": "virtio_pci\nvirtio_blk\next4\ncrc32c_generic\n",
    "etc/systemd/system/agent.service": (
        "[Service]\nExecStart=/usr/bin/python3 /root/agent.py\nRestart=always\n"
        "[Install]\nWantedBy=multi-user.target\n"
    ),
}


def host(*command, **options):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, f"{command} failed:\n{output[-3000:]}"
    return output


def build_image(work: Path, suite="bookworm", kiosk=False) -> Path:
    """Returns the folder with disk.raw, vmlinuz and initrd.img, which later runs use again."""
    recipe = zlib.crc32(repr((PACKAGES, FILES, AGENT.read_text())).encode())
    if kiosk:
        recipe = zlib.crc32(repr(KIOSK_PACKAGES).encode(), recipe)
    image = work / f"{suite}-{recipe:08x}"
    if (image / "disk.raw").exists():
        return image
    root = image / "root"
    shutil.rmtree(image, ignore_errors=True)
    image.mkdir(parents=True)
    host("debootstrap", "--variant=minbase", f"--include={PACKAGES}", suite, root)
    if kiosk:
        host("chroot", root, "apt-get", "update")
        host("chroot", root, "apt-get", "install", "-y", "--no-install-recommends", *KIOSK_PACKAGES)
    for name, text in FILES.items():
        (root / name).write_text(text)
    shutil.copy(AGENT, root / "root")
    host("systemctl", f"--root={root}", "enable", "agent.service")
    host("chroot", root, "update-initramfs", "-u")
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(next((root / "boot").glob(f"{name}-*")), image / name)
    host("mke2fs", "-q", "-t", "ext4", "-d", root, image / "unfinished.raw", "6G")
    shutil.rmtree(root)
    (image / "unfinished.raw").rename(image / "disk.raw")
    return image
