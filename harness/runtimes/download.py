"""Fetch the default Android runtime once, checked and cached."""

import os
from pathlib import Path

from harness.record import Record
from harness.storage.downloads import Transfer, download_once

MIRROR_VARIABLE = "TFLITE_HARNESS_MIRROR"
_GOOGLE_MAVEN = "https://dl.google.com/dl/android/maven2"
_MOST_BYTES = 200_000_000


class Artifact(Record):
    name: str
    version: str
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}.aar"

    @property
    def url(self) -> str:
        base = (os.environ.get(MIRROR_VARIABLE) or _GOOGLE_MAVEN).rstrip("/")
        return f"{base}/com/google/ai/edge/litert/{self.name}/{self.version}/{self.file_name}"

    @property
    def substitute(self) -> str:
        """What to say when this cannot be had, or does not load."""
        older = self.name.replace("litert", "tensorflow-lite")
        return (
            f"Get {self.file_name} from Google's Maven repository, or {older}-2.16.1.aar "
            f"(mvn dependency:copy -Dartifact=org.tensorflow:{older}:2.16.1:aar), and pass it as --runtime FILE."
        )


# These checksums are other projects' records of the release, and have not been checked against the files.
RUNTIME = Artifact("litert", "1.4.2", "9b02cdf9db0a698b341b59e75c54ab8221d6304577cc43830d01024caf1fca74")
GPU = Artifact("litert-gpu", "1.4.2", "8ab4874ed6d1e028e2e4640176c35af6e92fcec4d1d8fbbb12dd9a38196eb224")


def fetch(artifact: Artifact, transfer: Transfer) -> Path:
    advice = f"{MIRROR_VARIABLE} chooses another repository."
    return download_once(artifact.url, artifact.file_name, artifact.sha256, _MOST_BYTES, transfer, advice)
