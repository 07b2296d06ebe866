"""Runs the Triton server that nvidia-pytriton ships.

The model sits directly in the Python back end, which spares it PyTriton's hop to another process.
"""

import json
import os
import sys
import tempfile
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

from bench.peers.launch import free_address, running
from support.server import ROOT

PACKAGES = ROOT / "build/bench-triton"
HOME = PACKAGES / "pytriton/tritonserver"

CONFIG = """
backend: "python"
max_batch_size: {max_batch}
input {{ name: "b" data_type: TYPE_FP32 dims: -1 }}
output {{ name: "x" data_type: TYPE_FP32 dims: -1 }}
instance_group {{ kind: KIND_CPU count: {instances} }}
dynamic_batching {{ max_queue_delay_microseconds: {delay_us} }}
parameters {{ key: "solver" value {{ string_value: '{solver}' }} }}
"""
# The back end's interpreter ignores PYTHONPATH.
MODEL = f"""
import sys
sys.path[:0] = {[str(PACKAGES), str(ROOT / "tests")]}
from bench.peers.triton_model import TritonPythonModel
"""


def version():
    (package,) = distributions(name="nvidia-pytriton", path=[str(PACKAGES)])
    return package.version


def _write_model(folder, config):
    (folder / "1").mkdir(parents=True)
    (folder / "1/model.py").write_text(MODEL)
    (folder / "config.pbtxt").write_text(config)


def _link_back_end(folder):
    """The package has a stub for each version of Python, and leaves the choice to its user."""
    stubs = HOME / "python_backend_stubs/{}.{}".format(*sys.version_info)
    folder.mkdir(parents=True)
    for file in [*(HOME / "backends/python").iterdir(), *stubs.iterdir()]:
        (folder / file.name).symlink_to(file)


@contextmanager
def server(instances, max_batch, delay_us, **solver):
    address = free_address()
    host, port = address.split(":")
    config = CONFIG.format(
        max_batch=max_batch, instances=instances, delay_us=delay_us, solver=json.dumps(solver)
    )
    # The back end's interpreter takes its packages from the first python3 on the path.
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        _write_model(Path(folder, "models/solve"), config)
        _link_back_end(Path(folder, "backends/python"))
        command = [
            HOME / "bin/tritonserver",
            f"--model-repository={folder}/models",
            f"--backend-directory={folder}/backends",
            f"--grpc-address={host}",
            f"--grpc-port={port}",
            "--grpc-infer-allocation-pool-size=64",
            *(f"--allow-{name}=false" for name in ("http", "metrics", "sagemaker", "vertex-ai")),
            "--disable-auto-complete-config",
        ]
        with running(command, ready="Started GRPCInferenceService", env=env):
            yield address
