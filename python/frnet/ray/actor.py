"""The process that holds one engine, and labels one input at a time with the command's own code."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from frnet._native import Job


class Labeller:
    """Ray runs each of these as an actor. An exception means that it can label nothing."""

    job: Job

    def prepare(self, arguments: list[str], driver_folder: str, driver_identity: str) -> None:
        # So that `--model models/new.onnx` means here what it meant to the user.
        with contextlib.suppress(OSError):
            os.chdir(driver_folder)
        self.job = Job(arguments)
        if self.job.identity != driver_identity:
            raise RuntimeError(
                f"{os.uname().nodename} has another model or other parameters than the driver; "
                "name files that every node shares"
            )

    def label(self, source: Path, output: Path) -> dict[str, Any]:
        # An input that cannot be read has an empty output, which pathlib has turned into `.`.
        entry, warnings = self.job.label(source, output if output.name else "")
        return {**json.loads(entry), "warnings": warnings}

    def close(self) -> None:
        self.job.close()
