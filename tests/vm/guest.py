"""The machine's PC: an Atom in QEMU, with USB ports and no network device."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

from tests.vm.image import host

PATIENCE_S = 900  # software emulation, perhaps on a busy host

# All after "quiet" only shortens the boot.
KERNEL_OPTIONS = (
    "root=/dev/vda ro console=ttyS0 quiet mitigations=off cryptomgr.notests "
    "systemd.mask=timers.target systemd.mask=e2scrub_reap.service"
)
NO_LOGINS = " systemd.mask=getty.target systemd.mask=systemd-logind.service"


def wait_for(what, condition, limit_s=PATIENCE_S, pause_s=1.0):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
    return result


class Guest:
    def __init__(self, image, folder, plc_port, disk_from=None, display=False):
        """Changes go to an overlay in `folder`, on top of `disk_from` or the bare image."""
        self.image, self.folder, self.plc_port = image, folder, plc_port
        self._display = display
        self.disk = folder / "disk.qcow2"
        self._qemu = None
        self._links = contextlib.ExitStack()
        folder.mkdir(parents=True)
        backing = (disk_from, "-F", "qcow2") if disk_from else (image / "disk.raw", "-F", "raw")
        host("qemu-img", "create", "-f", "qcow2", "-b", *backing, self.disk)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if isinstance(error, AssertionError) and self._qemu:
            with contextlib.suppress(OSError, ValueError):
                print(self.attempt("journalctl -b --no-pager -n 60")[1])
        self.cut_power()

    def power_on(self, stick=None):
        folder = self.folder
        self._qemu = subprocess.Popen([
            "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "Denverton", "-m", "1024",
            "-nic", "none", "-vga", "virtio" if self._display else "none", "-display", "none",
            "-serial", f"file:{folder}/console.log",
            "-kernel", self.image / "vmlinuz", "-initrd", self.image / "initrd.img",
            "-append", KERNEL_OPTIONS + ("" if self._display else NO_LOGINS),
            "-drive", f"file={self.disk},if=virtio", "-device", "qemu-xhci",
            "-qmp", f"unix:{folder}/qmp,server=on,wait=off", "-device", "virtio-serial",
            "-chardev", f"socket,id=agent,path={folder}/agent,server=on,wait=off",
            "-device", "virtserialport,chardev=agent,name=agent",
            "-chardev", f"socket,id=plc,host=127.0.0.1,port={self.plc_port},reconnect=1,nodelay=on",
            "-device", "virtserialport,chardev=plc,name=plc",
        ], stderr=self._links.enter_context((folder / "qemu.log").open("w")))  # fmt: skip
        self._qmp, self._agent = self._connect("qmp"), self._connect("agent")
        self._qmp.readline()
        self.qmp("qmp_capabilities")
        if stick:
            self.plug(stick)  # long before the kernel looks
        self.run("true")

    def cut_power(self):
        """Whatever the guest has not flushed is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None
        self._links.close()

    def disk_after_a_cut(self) -> Path:
        """The disk as a power cut would leave it now. This guest runs on."""
        self.qmp("stop")
        copy = shutil.copy(self.disk, self.folder / "after-a-cut.qcow2")
        self.qmp("cont")
        return copy

    def attempt(self, command):
        """Run a shell command as root. Returns its status and output."""
        return self._ask("shell", command)

    def api(self, path, body=None):
        """What the cab page would be told, or None."""
        return self._ask("api", path, body)

    def sql(self, query):
        return self._ask("sql", query)

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, f"`{command}` ended with {status}:\n{output}"
        return output.strip()

    def qmp(self, command, **arguments):
        self._qmp.write(json.dumps({"execute": command, "arguments": arguments}).encode())
        self._qmp.flush()
        while "event" in (reply := json.loads(self._qmp.readline())):
            pass
        assert "return" in reply, reply
        return reply["return"]

    def plug(self, stick, write_protected=False):
        drive = {"node-name": "stick", "read-only": write_protected}
        self.qmp("blockdev-add", driver="file", filename=str(stick.path), **drive)
        self.qmp("device_add", driver="usb-storage", id="stick", drive="stick", removable=True)

    def pull(self):
        self.qmp("device_del", id="stick")
        wait_for("the stick to go", lambda: not self.run("ls /sys/block | grep '^sd' || true"))
        self.qmp("blockdev-del", **{"node-name": "stick"})

    def plug_serial_adapter(self, port):
        address = {"type": "inet", "data": {"host": "127.0.0.1", "port": str(port)}}
        backend = {"type": "socket", "data": {"addr": address, "server": False, "nodelay": True}}
        self.qmp("chardev-add", id="line", backend=backend)
        self.qmp("device_add", driver="usb-serial", chardev="line")

    def _ask(self, *request):
        self._agent.write(json.dumps(request).encode() + b"\n")
        self._agent.flush()
        return json.loads(self._agent.readline())

    def _connect(self, name):
        link = self._links.enter_context(socket.socket(socket.AF_UNIX))
        wait_for("QEMU", lambda: link.connect_ex(str(self.folder / name)) == 0, 60, 0.1)
        link.settimeout(2 * PATIENCE_S)
        return self._links.enter_context(link.makefile("rwb"))
