"""Each folder includes only what lies below it. CMake cannot check that under one include root."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WIRE = ("linalgd/v1/", "google/protobuf/")
GRPC = ("grpc/", "grpcpp/", "proto/", *WIRE)
KERNEL = ("core/", "kernels/ops/", "kernels/device.h")
ENGINE = (*KERNEL, "server/engine/")
STORE = ("core/", "kernels/device.h", "server/engine/budget.h", "server/engine/store/")
LOG = "server/monitoring/log.h"
CLIENT = ("core/", "linalgd/")
# A file must satisfy every entry that its path starts with.
ALLOWED = {
    "core/": (),
    "formats/": ("core/", "nlohmann/"),
    "proto/": ("core/", *WIRE),
    "kernels/ops/": ("core/",),
    "kernels/cpu/": (*KERNEL, "hwy/"),
    "kernels/cpu/runtime/": ("core/", "kernels/device.h", "hwy/"),
    "kernels/common/": ("core/", "kernels/device.h"),
    "kernels/ascend/": (*KERNEL, "kernels/common/", "acl/", "pto/"),
    "server/engine/": (*KERNEL, "nlohmann/"),
    "server/engine/disk/": (*STORE, "nlohmann/"),
    "server/engine/store/": STORE,
    "server/engine/plan/": (*STORE, "kernels/ops/"),
    "server/monitoring/": (*ENGINE, "nlohmann/", "prometheus/", "spdlog/"),
    "server/rpc/": ("core/", *GRPC, LOG),
    "server/api/": (*ENGINE, *GRPC, "server/rpc/", LOG, "CLI/"),
    # A stream's logic knows nothing of gRPC.
    "server/api/job_stream.": ("core/", "server/engine/", "server/api/"),
    "server/api/outbox.": ("core/", "server/engine/", "proto/"),
    "server/api/inline_jobs.": ("server/engine/",),
    "server/app/": ("core/", "formats/", "kernels/", "server/", *GRPC, "CLI/", "gperftools/"),
    "client/cpp/": (*CLIENT, "proto/", "grpcpp/", *WIRE),
    "client/cli/": (*CLIENT, "formats/", "CLI/", "nlohmann/"),
}
SOURCES = [
    str(path.relative_to(ROOT))
    for folder in ("core", "formats", "proto", "kernels", "server", "client/cpp", "client/cli")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".h", ".cc")
]


@pytest.mark.parametrize("prefix", ALLOWED)
def test_includes_point_downwards(prefix):
    sources = [source for source in SOURCES if source.startswith(prefix)]
    assert sources
    for source in sources:
        for name in re.findall(r'#include "(.*/.*)"', (ROOT / source).read_text()):
            assert name.startswith((prefix, "absl/", *ALLOWED[prefix])), f"{source} includes {name}"


def test_every_source_is_in_a_layer():
    assert [s for s in SOURCES if not s.startswith(tuple(ALLOWED))] == ["kernels/device.h"]
