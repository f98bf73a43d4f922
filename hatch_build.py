"""Compiles the kernels into the wheel, so that an install's first run is as quick as any other."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._cache = tempfile.TemporaryDirectory()
        settings = {"HEBSPACE_CACHE": self._cache.name, "HEBSPACE_PREBUILT": "0"}
        command = [sys.executable, "-m", "hebspace_cli", "compile"]
        if subprocess.run(command, cwd=self.root, env=os.environ | settings).returncode:
            self.app.display_warning("Some kernels were not built; they compile on first use.")
        for path in Path(self._cache.name, "kernels").glob("*"):
            if not path.suffix:  # not a lock
                build_data["force_include"][str(path)] = f"hebspace_kernels/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._cache.cleanup()
