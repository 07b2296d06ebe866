"""The Helm chart's values, and how its objects fit together."""

import json

import pytest
import yaml

from deploy.chart import ASCEND, CHART, MONITORED, SCALED, SECURED, objects, pod
from deploy.programs import DEPLOY, VERSION, attempt, run


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


@pytest.mark.full
@pytest.mark.parametrize("options", [[], SECURED + MONITORED + SCALED, ASCEND])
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
        ("flags.listen=:1", "listen"),
        ("flags.maxBatch=8", "maxBatch"),
        ("resources.limits.memory=null", "memory"),
        ("shutdown.drainSeconds=30s", "drainSeconds"),
        ("disruptionBudget.maxUnavailable=half", "maxUnavailable"),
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
