"""Compiles the repository's .proto into the descriptor that the package loads.

A descriptor, unlike generated Python, works with protobuf runtimes older than its compiler.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROTO = "linalgd/v1/linalgd.proto"


def proto_folder(root: Path) -> Path:
    """The original inside the repository, so that an edit needs no copying before it is tried."""
    original = root / "../../proto"
    return original if (original / PROTO).exists() else root / "copied/proto"


class CompileProto(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution carries the descriptor.
        subprocess.run(
            [
                sys.executable,
                "-m",
                "grpc_tools.protoc",
                "--proto_path=.",
                "--include_imports",
                f"--descriptor_set_out={root / 'src/linalgd/linalgd.binpb'}",
                PROTO,
            ],
            cwd=proto_folder(root),
            check=True,
        )
