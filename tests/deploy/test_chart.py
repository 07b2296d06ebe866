"""The Helm chart's values, and how its objects fit together."""

import json

import pytest
import yaml

from deploy.chart import (
    ASCEND,
    ASCEND_950,
    CHART,
    DUAL_STACK,
    DURABLE,
    ISOLATED,
    MONITORED,
    SCALED,
    SECURED,
    VOLCANO,
    objects,
    pod,
)
from deploy.programs import DEPLOY, VERSION, attempt, run


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


@pytest.mark.full
@pytest.mark.parametrize(
    "options", [[], SECURED + MONITORED + SCALED + ISOLATED + DURABLE, ASCEND, ASCEND_950 + VOLCANO]
)
def test_helm_lint(options):
    run("helm", "lint", "--strict", CHART, *options)


@pytest.mark.full
@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replica=3", "replica"),
        ("replicas=-1", "replicas"),
        ("tls.secret=server", "secret"),
        ("tls.secretName=Not_A_Name", "secretName"),
        ("tls.clientCaSecretName=clients", "needs tls.secretName"),
        ("tokens=secret", "tokens"),
        ("preload.volume.claimName=factors", "claimName"),
        ("preload.watch=true", "needs preload.volume"),
        ("data.volume.claimName=tensors", "claimName"),
        ("flags.data-dir=/data", "data-dir"),
        ("flags.listen=:1", "listen"),
        ("flags.maxBatch=8", "maxBatch"),
        ("resources.limits.memory=null", "memory"),
        ("shutdown.drainSeconds=30s", "drainSeconds"),
        ("disruptionBudget.maxUnavailable=half", "maxUnavailable"),
        ("service.ipFamilyPolicy=DualStack", "ipFamilyPolicy"),
        ("networkPolicy.grpcFrom[0].podSelectors.matchLabels.app=caller", "podSelectors"),
        ("networkPolicy.httpFrom[0].podSelector.app=prometheus", "app"),
        ("schedulerName=Volcano", "schedulerName"),
        ("runtimeClassName=true", "runtimeClassName"),
        ("monitoring.rules=deploy/prometheus/rules.yml", "rules"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting, named):
    done = attempt("helm", "template", CHART, "--set", setting)
    assert done.returncode != 0
    assert named in done.stderr


@pytest.mark.full
def test_selectors_and_port_names_lead_to_the_pods():
    rendered = objects(*MONITORED, *SCALED)
    template = rendered["Deployment/demo-linalgd"]["spec"]["template"]
    ports = {port["name"] for port in template["spec"]["containers"][0]["ports"]}
    services = [each for each in rendered.values() if each["kind"] == "Service"]

    def selects(selector, target):
        return selector and selector.items() <= target["metadata"]["labels"].items()

    for service in services:
        assert selects(service["spec"]["selector"], template)
        assert {port["targetPort"] for port in service["spec"]["ports"]} <= ports
    budget = rendered["PodDisruptionBudget/demo-linalgd"]["spec"]
    assert selects(budget["selector"]["matchLabels"], template)

    monitor = rendered["ServiceMonitor/demo-linalgd"]["spec"]
    (scraped,) = [each for each in services if selects(monitor["selector"]["matchLabels"], each)]
    assert scraped["spec"]["clusterIP"] == "None"
    assert monitor["endpoints"][0]["port"] in {port["name"] for port in scraped["spec"]["ports"]}

    target = rendered["HorizontalPodAutoscaler/demo-linalgd"]["spec"]["scaleTargetRef"]
    assert "replicas" not in rendered[f"{target['kind']}/{target['name']}"]["spec"]


@pytest.mark.full
def test_the_rules_and_the_dashboard_arrive_whole():
    rendered = objects(*MONITORED)
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
    assert rendered["PrometheusRule/demo-linalgd"]["spec"] == rules
    dashboard = json.loads((DEPLOY / "grafana/dashboards/linalgd.json").read_text())
    assert json.loads(rendered["ConfigMap/demo-linalgd"]["data"]["linalgd.json"]) == dashboard


@pytest.mark.full
def test_a_pod_is_not_killed_before_it_has_drained():
    spec = pod("--set=shutdown.delaySeconds=20,shutdown.drainSeconds=100")["spec"]
    (container,) = spec["containers"]
    assert container["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "20"]
    assert "--drain-timeout=100s" in container["args"]
    assert spec["terminationGracePeriodSeconds"] > 120


@pytest.mark.full
@pytest.mark.parametrize("option", ["--set", "--set-json"])
@pytest.mark.parametrize("flag", ["audit-rate=0.00025", "audit-rate=1", "queue-bytes=5000000000"])
def test_a_number_reaches_the_server_as_written(option, flag):
    assert f"--{flag}" in pod(f"{option}=flags.{flag}")["spec"]["containers"][0]["args"]


@pytest.mark.full
def test_the_service_is_dual_stack_only_on_request():
    assert "ipFamilyPolicy" not in objects()["Service/demo-linalgd"]["spec"]
    service = objects(*DUAL_STACK)["Service/demo-linalgd"]
    assert service["spec"]["ipFamilyPolicy"] == "PreferDualStack"


@pytest.mark.full
@pytest.mark.parametrize(
    "options", [[], ["--set=networkPolicy=null"]], ids=["defaults", "an older release's values"]
)
def test_there_is_no_network_policy_unless_asked_for(options):
    assert "NetworkPolicy/demo-linalgd" not in objects(*options)


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {}),
        (["--set=schedulerName=null,runtimeClassName=null"], {}),
        (VOLCANO, {"schedulerName": "volcano", "runtimeClassName": "ascend"}),
    ],
    ids=["defaults", "an older release's values", "asked for"],
)
def test_the_pod_names_a_scheduler_and_a_runtime_only_on_request(options, expected):
    spec = pod(*ASCEND, *options)["spec"]
    named = spec.keys() & {"schedulerName", "runtimeClassName"}
    assert {key: spec[key] for key in named} == expected


@pytest.mark.full
@pytest.mark.parametrize(
    "options", [[], ["--set=data=null"]], ids=["defaults", "an older release's values"]
)
def test_there_is_no_data_folder_unless_asked_for(options):
    spec = pod(*options)["spec"]
    assert not spec["volumes"]
    assert not [flag for flag in spec["containers"][0]["args"] if flag.startswith("--data")]


def test_the_950s_values_differ_only_in_the_resources_name():
    for_910 = (CHART / "values-ascend.yaml").read_text()
    for_950 = yaml.safe_load((CHART / "values-ascend-950.yaml").read_text())
    assert for_950["resources"]["limits"]["huawei.com/npu"] == 1
    assert for_950 == yaml.safe_load(for_910.replace("huawei.com/Ascend910", "huawei.com/npu"))


def network_policy(*options):
    rendered = objects("--set=networkPolicy.enabled=true", *options)
    return rendered["NetworkPolicy/demo-linalgd"]["spec"]


def peers_by_port(policy):
    return {
        port["port"]: rule["from"] for rule in policy["ingress"] or [] for port in rule["ports"]
    }


@pytest.mark.full
def test_the_network_policy_admits_the_namespace_and_scrapers_and_lets_nothing_out():
    policy, template = network_policy(), pod()
    selector = policy["podSelector"]["matchLabels"]
    assert selector["app.kubernetes.io/instance"] == "demo"
    assert selector.items() <= template["metadata"]["labels"].items()
    peers = peers_by_port(policy)
    assert peers == {"grpc": [{"podSelector": {}}], "http": [{"namespaceSelector": {}}]}
    assert peers.keys() == {port["name"] for port in template["spec"]["containers"][0]["ports"]}
    assert (policy["policyTypes"], policy["egress"]) == (["Ingress", "Egress"], [])


@pytest.mark.full
def test_the_network_policy_takes_the_peers_given_and_an_empty_list_admits_nobody():
    policy = network_policy(*ISOLATED, "--set-json=networkPolicy.httpFrom=[]")
    callers = {"podSelector": {"matchLabels": {"app": "caller"}}}
    assert peers_by_port(policy) == {"grpc": [callers, {"ipBlock": {"cidr": "2001:db8::/32"}}]}
    assert policy["egress"] == [{"ports": [{"port": 53, "protocol": "UDP"}]}]
