import os
import shutil

import pytest


def need(*programs):
    """Skip visibly without these programs. CI installs them, so there a skip is a failure."""
    path = os.environ["PATH"] + ":/usr/sbin"
    if missing := [name for name in programs if not shutil.which(name, path=path)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
