"""A real Kubernetes API server accepts what the chart renders."""

import json
from functools import partial

import pytest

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
    manifest,
)
from deploy.kubernetes import api_server
from deploy.programs import attempt, run

pytestmark = pytest.mark.full

DRY_RUN = [
    "apply",
    "--dry-run=server",
    "--validate=strict",
    "--warnings-as-errors",
    "-oname",
    "-f-",
]
ALWAYS = {"deployment", "service", "poddisruptionbudget"}


def kind_without_a_schema(kind):
    """Stands in for the Prometheus Operator's definition, so only the metadata is checked."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Variables that lead to it. It has a namespace named after each of two Pod Security levels."""
    folder = tmp_path_factory.mktemp("cluster")
    with api_server(folder) as kubeconfig:
        env = {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(folder / "cache")}
        kubectl = partial(run, "kubectl", env=env)
        for level in ("restricted", "privileged"):
            kubectl("create", "namespace", level)
            kubectl("label", "namespace", level, f"pod-security.kubernetes.io/warn={level}")
        for kind in ("ServiceMonitor", "PrometheusRule"):
            kubectl("create", "-f-", stdin=json.dumps(kind_without_a_schema(kind)))
        kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield env


@pytest.mark.parametrize(
    ("options", "namespace", "more_kinds"),
    [
        ([], "restricted", set()),
        (SECURED + SCALED + DURABLE, "restricted", {"horizontalpodautoscaler"}),
        (MONITORED, "restricted", {"servicemonitor", "prometheusrule", "configmap"}),
        (ASCEND + SECURED, "privileged", set()),
        (ASCEND_950 + VOLCANO, "privileged", set()),
        (ISOLATED + DUAL_STACK, "restricted", {"networkpolicy"}),
    ],
    ids=["defaults", "secured", "monitored", "ascend", "ascend 950", "isolated"],
)
def test_it_is_accepted_without_a_warning(cluster, options, namespace, more_kinds):
    names = run("kubectl", *DRY_RUN, stdin=manifest(*options, namespace=namespace), env=cluster)
    assert {name.split("/")[0].split(".")[0] for name in names.split()} == ALWAYS | more_kinds


@pytest.mark.parametrize("release", ["linalgd", "x" * 53, "linalgd-" + "x" * 45])
def test_any_release_name_gives_valid_names(cluster, release):
    run("kubectl", *DRY_RUN, stdin=manifest(*MONITORED, release=release), env=cluster)


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("securityContext.readOnlyRootFileSystem=true", "unknown field"),
        ("securityContext.allowPrivilegeEscalation=true", "PodSecurity"),
        ("resources.requests.memory=1Ti", "memory limit"),
    ],
)
def test_the_dry_run_does_find_faults(cluster, setting, complaint):
    done = attempt("kubectl", *DRY_RUN, stdin=manifest("--set", setting), env=cluster)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_install_upgrade_and_uninstall(cluster):
    def helm(*arguments):
        return run("helm", "--namespace=restricted", *arguments, env=cluster)

    notes = helm("install", "linalgd", CHART)
    assert "linalgd-headless.restricted.svc:50051" in notes and "WARNING" in notes
    assert "WARNING" not in helm("upgrade", "linalgd", CHART, *SECURED, *MONITORED, *SCALED)
    nobody = "--set-json=networkPolicy.grpcFrom=[]"
    assert "admits no client" in helm("upgrade", "linalgd", CHART, *ISOLATED, nobody)
    helm("uninstall", "linalgd")
