"""Renders the Helm chart."""

import yaml

from deploy.programs import DEPLOY, run

CHART = DEPLOY / "helm/linalgd"

SECURED = [
    "--set=tls.secretName=server,tls.clientCaSecretName=clients,tokens.secretName=tokens",
    "--set=preload.volume.persistentVolumeClaim.claimName=factors",
    "--set=flags.store-bytes=64MiB",
    "--set-json=flags.queue-bytes=50000000",
]
DURABLE = ["--set=data.volume.persistentVolumeClaim.claimName=tensors,flags.data-bytes=1GiB"]
MONITORED = [
    "--set=monitoring.serviceMonitor=true,monitoring.labels.release=prometheus",
    f"--set-file=monitoring.rules={DEPLOY}/prometheus/rules.yml",
    f"--set-file=monitoring.dashboard={DEPLOY}/grafana/dashboards/linalgd.json",
]
SCALED = ["--set=autoscaling.enabled=true,image.pullSecrets={registry},service.type=LoadBalancer"]
ISOLATED = [
    "--set=networkPolicy.enabled=true",
    '--set-json=networkPolicy.grpcFrom=[{"podSelector": {"matchLabels": {"app": "caller"}}},'
    ' {"ipBlock": {"cidr": "2001:db8::/32"}}]',
    '--set-json=networkPolicy.egress=[{"ports": [{"port": 53, "protocol": "UDP"}]}]',
]
DUAL_STACK = ["--set=service.ipFamilyPolicy=PreferDualStack"]
ASCEND = [f"--values={CHART}/values-ascend.yaml"]
ASCEND_950 = [f"--values={CHART}/values-ascend-950.yaml"]
VOLCANO = ["--set=schedulerName=volcano,runtimeClassName=ascend"]


def manifest(*options, release="demo", namespace="restricted"):
    return run("helm", "template", release, CHART, f"--namespace={namespace}", *options)


def objects(*options):
    """As {"Kind/name": object}."""
    documents = filter(None, yaml.safe_load_all(manifest(*options)))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in documents}


def pod(*options):
    return objects(*options)["Deployment/demo-linalgd"]["spec"]["template"]
