"""Put both runners into the wheel. Hatchling calls this for editable installs too."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RunnersHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        scripts = Path(self.root, "device_scripts")
        runpy.run_path(str(scripts / "build_runners.py"))["build_all"](Path(self.root, "harness", "_runners"))
        if version != "editable":
            build_data["artifacts"].append("/harness/_runners/")
            for source in (scripts / "python_runner").glob("*.py"):
                build_data["force_include"][str(source)] = f"harness/_runners/python_runner/{source.name}"
