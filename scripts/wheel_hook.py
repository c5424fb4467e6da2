"""Puts the tarball of `make dist` into the wheel, laid out so that pip installs it under its prefix."""

import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TarballHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = tempfile.TemporaryDirectory()
        folder = Path(self.stage.name)
        subprocess.run(["make", "dist", f"DIST={folder}"], cwd=self.root, check=True)
        (tarball,) = folder.glob("*.tar.gz")
        subprocess.run(["tar", "-xf", tarball, "-C", folder, "--strip-components=1"], check=True)

        # The command itself is the script. A launcher in Python would change the signals and the locale
        # that the user's program inherits.
        build_data["shared_scripts"] = {str(folder / "bin/culeak"): "culeak"}
        build_data["shared_data"] = {str(folder / name): name for name in ("include", "lib", "share")}
        # A build against this machine's own glibc promises nothing about other machines.
        is_portable = subprocess.check_output([Path(self.root, "scripts/glibc-sysroot")]).strip()
        build_data["tag"] = f"py3-none-{'manylinux_2_28' if is_portable else 'linux'}_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
