"""A release: one folder with a Python environment, the units and the uninstaller."""

import shutil
import sys
from pathlib import Path

from checks import Kit
from host import run

# Compiling takes most of an install's time, and the service never imports these.
_NEVER_IMPORTED = r"/(tests|pip|f2py|onnxruntime/(tools|transformers|quantization))/"
_SELF_TEST = """
import importlib, pkgutil, edge_runtime
for module in pkgutil.walk_packages(edge_runtime.__path__, "edge_runtime."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def build_release(kit: Kit, release: Path) -> None:
    """Debian ships venv without ensurepip, so pip runs straight from its own wheel."""
    python = release / "bin" / "python"
    wheels = kit.folder / "wheels"
    run(sys.executable, "-m", "venv", "--without-pip", release)
    run(
        python, "-I", next(wheels.glob("pip-*.whl")) / "pip", "--isolated", "install", "--quiet",
        "--no-index", "--no-deps", "--no-compile", "--no-cache-dir", "--disable-pip-version-check",
        "--find-links", wheels.as_uri(), "-r", kit.folder / "requirements.txt", "tbm-edge",
    )  # fmt: skip
    # The service cannot write here, and would otherwise compile everything at every start.
    run(python, "-I", "-m", "compileall", "-q", "-j0", "-x", _NEVER_IMPORTED, release / "lib")
    run(python, "-I", "-c", _SELF_TEST)
    for name in kit.files:
        if not name.startswith(("wheels/", "site/")):
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(kit.folder / name, release / name)
