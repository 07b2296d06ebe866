"""The chart's pod, with its arguments unchanged, on a private network of each IP family."""

import sys

import pytest

from deploy.chart import pod
from deploy.programs import daemon, run
from support.server import BIN_DIR, wait_until

pytestmark = pytest.mark.full

ADD_IPV4 = "ip address add 192.0.2.1/32 dev lo"
ADD_IPV6 = "ip address add 2001:db8::1/128 dev lo nodad"
DISABLE_IPV6 = "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6"

CLIENT = """
import sys, urllib.request, linalgd
address, *probes = sys.argv[1:]
for probe in probes:
    urllib.request.urlopen(probe).close()
with linalgd.connect(address) as client:
    assert client.argmin([3.0, 1, 2]) == 1
"""


@pytest.mark.parametrize(
    ("commands", "hosts"),
    [
        ([ADD_IPV4, DISABLE_IPV6], ["192.0.2.1"]),
        ([ADD_IPV6], ["[2001:db8::1]"]),
        ([ADD_IPV4, ADD_IPV6], ["192.0.2.1", "[2001:db8::1]"]),
    ],
    ids=["ipv4", "ipv6", "dual-stack"],
)
def test_probes_and_jobs_reach_each_address_of_the_pod(tmp_path, commands, hosts):
    (container,) = pod()["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    script = "\n".join(["ip link set lo up", *commands, 'exec "$0" "$@"'])
    command = ["unshare", "--net", "sh", "-ec", script, BIN_DIR / "linalgd", *container["args"]]
    log = tmp_path / "log"
    with daemon(log, *command) as server:
        wait_until(lambda: "serving gRPC" in log.read_text() or server.poll() is not None, "it")
        assert server.poll() is None
        client = ["nsenter", "--net", f"--target={server.pid}", sys.executable, "-c", CLIENT]
        for host in hosts:
            urls = [f"http://{host}:{ports[probe['port']]}{probe['path']}" for probe in probes]
            run(*client, f"{host}:{ports['grpc']}", *urls, env={"no_proxy": "*", "http_proxy": ""})
