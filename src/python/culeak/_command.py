"""Finds the command that this package was installed with."""

import os
from pathlib import Path


def find_command() -> Path:
    """The package lies somewhere under the command's prefix: in lib/culeak, or in a site-packages."""
    # Links are not followed, since an installer may link the package's files to a cache.
    for prefix in Path(os.path.abspath(__file__)).parents:
        if (prefix / "bin/culeak").is_file() and (prefix / "lib/culeak").is_dir():
            return prefix / "bin/culeak"
    raise FileNotFoundError(f"the installation is incomplete: no bin/culeak in a folder above {__file__}")
