"""The real server runs on the arguments, volumes and probes of the chart's pod."""

import json
import re
import urllib.request

import numpy as np
import pytest

import linalgd
from deploy.chart import ASCEND, DURABLE, SECURED, pod
from support.ascend import stand_in
from support.certificates import Authority
from support.checks import assert_same_bits, metric_sum, outcome
from support.server import HANG_SECONDS, Server, wait_until
from support.stub import Stub

pytestmark = pytest.mark.full

FACTOR = np.float32([[2, 0, 0], [1, 3, 0], [4, 5, 8]])


def server_of(spec, root, sources=None, env=None):
    """Does a kubelet's work under `root`. `sources` has Secrets' files and claims' folders."""
    (container,) = spec["containers"]
    volumes = {volume["name"]: volume for volume in spec["volumes"] or []}
    for mount in container["volumeMounts"] or []:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        match volumes[mount["name"]]:
            case {"secret": {"secretName": name, "items": items}}:
                for item in items:
                    (folder / item["path"]).symlink_to(sources[name][item["key"]])
            case {"persistentVolumeClaim": {"claimName": name}}:
                folder.rmdir()
                folder.symlink_to(sources[name])

    on_loopback = [re.sub(r"listen=.*", "listen=127.0.0.1:0", flag) for flag in container["args"]]
    return Server(*(flag.replace("=/", f"={root}/") for flag in on_loopback), env=env)


def assert_probes_pass(spec, server):
    for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
        probe = spec["containers"][0][kind]["httpGet"]
        assert probe["port"] == "http"
        with urllib.request.urlopen(server.http_url + probe["path"], timeout=HANG_SECONDS) as reply:
            assert reply.read().startswith(b"ok\n")


@pytest.mark.parametrize(
    ("options", "env", "device"),
    [([], {}, "cpu"), (ASCEND, stand_in(devices=1), "ascend:0")],
    ids=["defaults", "ascend"],
)
def test_a_plain_pod(tmp_path, options, env, device):
    spec = pod(*options)["spec"]
    with server_of(spec, tmp_path, env=env) as server, linalgd.connect(server.address) as client:
        assert_probes_pass(spec, server)
        assert client.solve_triangular(FACTOR, [2, 7, 38], lower=True).tolist() == [1, 2, 3]
        assert server.metrics()[f'linalgd_device_busy_seconds_total{{device="{device}"}}'] > 0


def test_a_pod_with_mutual_tls_tokens_and_preloaded_tensors(tmp_path):
    servers, clients = Authority(tmp_path, "servers"), Authority(tmp_path, "clients")
    server_cert, server_key = servers.issue("pod")
    client_cert, client_key = clients.issue("caller")
    (tmp_path / "tokens").write_text("a-token-for-the-chart\n")
    (tmp_path / "factors").mkdir()
    np.save(tmp_path / "factors/factor.npy", FACTOR)
    sources = {
        "server": {"tls.crt": server_cert, "tls.key": server_key},
        "clients": {"ca.crt": clients.cert},
        "tokens": {"tokens": tmp_path / "tokens"},
        "factors": tmp_path / "factors",
    }
    spec = pod(*SECURED)["spec"]
    with server_of(spec, tmp_path / "root", sources) as server:
        assert_probes_pass(spec, server)
        identity = {"cert": client_cert, "key": client_key}
        token = {"token": "a-token-for-the-chart"}
        with linalgd.connect(server.address, ca=servers.cert, **identity, **token) as client:
            x = client.solve_triangular(client.named("factor"), np.float32([2, 7, 38]), lower=True)
            assert x.tolist() == [1, 2, 3]
            limits = client.info().limits
            assert (limits["store_bytes"], limits["queue_bytes"]) == (64 << 20, 50_000_000)
        for too_little in (identity, token):
            with (
                linalgd.connect(server.address, ca=servers.cert, timeout=1, **too_little) as client,
                pytest.raises(linalgd.Error),
            ):
                client.info()


def test_a_pod_with_a_pinned_target_and_more_audits(tmp_path):
    spec = pod("--set=flags.cpu-target=scalar", "--set-json=flags.audit-rate=0.5")["spec"]
    with server_of(spec, tmp_path) as server, linalgd.connect(server.address) as client:
        for position in range(100):
            assert client.argmax(np.eye(100)[position]) == position
        assert client.info().cpu_target.upper() in ("SCALAR", "EMU128")  # Highway's two names.
        assert metric_sum(server, "audits_total", result="pass") > 0


def test_a_pod_follows_its_tenants_and_logs_their_slow_jobs(tmp_path):
    (tokens := tmp_path / "tokens").write_text("a-token name=search weight=3\n")
    spec = pod("--set=tokens.secretName=tokens,flags.slow-job=1us")["spec"]
    with (
        server_of(spec, tmp_path / "root", {"tokens": {"tokens": tokens}}) as server,
        linalgd.connect(server.address, token="a-token") as client,
    ):
        client.argmin(FACTOR)
        (line,) = [line for line in server.log().splitlines() if "slow job" in line]
        assert json.loads(line)["tenant"] == "search"
        tokens.write_text("a-token name=search weight=5\n")
        wait_until(lambda: metric_sum(server, "tenant_weight", tenant="search") == 5, "the weight")


def test_a_new_pod_finds_the_durable_tensors_of_an_old_one(tmp_path):
    spec, sources = pod(*DURABLE)["spec"], {"tensors": tmp_path / "claim"}
    (mount,) = spec["containers"][0]["volumeMounts"]
    assert not mount.get("readOnly")
    sources["tensors"].mkdir()
    with server_of(spec, tmp_path / "old", sources) as server, Stub(server.address) as stub:
        assert stub.info().limits["data_bytes"] == 1 << 30
        resident = stub.put(FACTOR, durable=True)
    with server_of(spec, tmp_path / "new", sources) as server, Stub(server.address) as stub:
        assert_same_bits(stub.get(resident), FACTOR)


def test_a_pod_that_watches_its_preloaded_files(tmp_path):
    spec = pod("--set=preload.watch=true,preload.volume.persistentVolumeClaim.claimName=c")["spec"]
    (claim := tmp_path / "claim").mkdir()
    with server_of(spec, tmp_path / "root", {"c": claim}) as server, Stub(server.address) as stub:
        np.save(claim / "factor.npy", FACTOR)
        wait_until(lambda: outcome(stub.get, "@factor")[0] == "OK", "the new name")
        assert_same_bits(stub.get("@factor"), FACTOR)
