"""The Compose file, as docker-compose reads it. With no engine, its parts are run one by one."""

import json
import re
from pathlib import Path

import pytest
import yaml

from deploy.programs import DEPLOY, run
from support.checks import assert_serving
from support.server import Server
from support.stub import Stub

pytestmark = pytest.mark.full


def services_of(*names):
    files = [f"--file={DEPLOY / name}" for name in names]
    return json.loads(run("docker-compose", *files, "config", "--format=json"))["services"]


@pytest.fixture(scope="module")
def services():
    return services_of("compose.yaml")


def mounted(service, path):
    """Where the file that this container sees at `path` is in the tree."""
    (source,) = [
        Path(volume["source"], Path(path).relative_to(volume["target"]))
        for volume in service["volumes"]
        if volume["type"] == "bind" and Path(path).is_relative_to(volume["target"])
    ]
    assert source.exists()
    return source


def ports(service):
    return {port["target"] for port in service["ports"]}


def test_nothing_is_published_beyond_loopback(services):
    hosts = {port["host_ip"] for service in services.values() for port in service["ports"]}
    assert hosts == {"127.0.0.1"}


def test_the_server_accepts_its_settings(services):
    service = services["linalgd"]
    assert Path(service["build"]["context"], service["build"]["dockerfile"]).is_file()
    with Server(*service["command"]) as server, Stub(server.address) as stub:
        assert_serving(stub)
        grace_seconds = int(service["stop_grace_period"].removesuffix("s"))
        assert stub.info().limits["drain_timeout_ms"] < 1000 * grace_seconds


def test_the_second_file_adds_a_data_volume_that_the_images_user_owns(services, tmp_path):
    assert "volumes" not in services["linalgd"]
    service = services_of("compose.yaml", "compose.data.yaml")["linalgd"]
    ((variable, path),), (volume,) = service["environment"].items(), service["volumes"]
    assert (volume["type"], volume["target"], volume.get("read_only")) == ("volume", path, None)
    dockerfile = Path(service["build"]["context"], "Dockerfile").read_text()
    assert dockerfile.count(f"install -d -o 65532 -g 65532 {path}\n") == dockerfile.count("\nUSER")
    server = Server(*service["command"], env={variable: str(tmp_path)})
    with server, Stub(server.address) as stub:
        assert [stub.put([1.0], durable=True)] == stub.durable_ids()


def test_each_service_finds_the_one_before(services):
    prometheus = mounted(services["prometheus"], "/etc/prometheus/prometheus.yml")
    (job,) = yaml.safe_load(prometheus.read_text())["scrape_configs"]
    host, port = job["static_configs"][0]["targets"][0].split(":")
    dockerfile = Path(services[host]["build"]["context"], "Dockerfile").read_text()
    assert re.search(rf"LINALGD_HTTP_LISTEN=(0\.0\.0\.0)?:{port}\n", dockerfile)

    sources = mounted(services["grafana"], "/etc/grafana/provisioning/datasources/prometheus.yaml")
    (source,) = yaml.safe_load(sources.read_text())["datasources"]
    host, port = source["url"].removeprefix("http://").split(":")
    assert host == "prometheus" and int(port) in ports(services[host])


def test_grafana_is_given_the_dashboard(services):
    grafana = services["grafana"]
    providers = mounted(grafana, "/etc/grafana/provisioning/dashboards/linalgd.yaml")
    (provider,) = yaml.safe_load(providers.read_text())["providers"]
    home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert list(mounted(grafana, provider["options"]["path"]).iterdir()) == [home]
