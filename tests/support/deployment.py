"""A machine that trusts one key, with the office's side of things."""

import io
import zipfile

import msgspec
from click.testing import CliRunner

from edge_runtime.cli import main
from edge_runtime.models.bundle import write_bundle
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import generate_keys, load_signing_key
from edge_runtime.site.config import load_site
from tests.support.bundles import small_bundle
from tests.support.plc import write_site


class Deployment:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.key_path, _ = generate_keys(folder)
        self.key = load_signing_key(self.key_path)
        self.site = load_site(write_site(folder, more="[models]\ntrusted_keys = ['site.pub']\n"))
        self.installed = InstalledModels(self.state)

    def bundle(self, serial, key=None, files=None, **changes):
        """A signed model. Keywords change its manifest before the signing."""
        manifest, sound_files = small_bundle(self.site, serial)
        path = self.folder / f"{len(list(self.folder.iterdir()))}.tbmmodel"
        manifest = msgspec.structs.replace(manifest, **changes)
        write_bundle(path, manifest, files or sound_files, key or self.key)
        return path

    def arguments(self, *words):
        return [*map(str, words), "--site", str(self.site.path), "--state", str(self.state)]

    def edge(self, *words):
        return CliRunner().invoke(main, self.arguments(*words), catch_exceptions=False)

    def install(self, *serials):
        for serial in serials:
            result = self.edge("model", "install", self.bundle(serial))
            assert result.exit_code == 0, result.output


def entries_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    """An entry that is None is left out."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)
    return buffer.getvalue()
