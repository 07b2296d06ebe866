"""A real Kubernetes API server on loopback. It has no nodes, so it runs no pod."""

import json
import secrets
from contextlib import ExitStack, contextmanager

from deploy.programs import attempt, daemon, free_port, run
from support.server import wait_until


@contextmanager
def api_server(folder):
    """Yields the path of an administrator's kubeconfig."""
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, key = free_port(), secrets.token_hex(), folder / "service-accounts.key"
    run("openssl", "genrsa", "-out", key)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(folder / "apiserver.crt"),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    kubeconfig = folder / "kubeconfig"
    kubeconfig.touch(0o600)
    kubeconfig.write_text(json.dumps(config))
    commands = {
        "etcd": [
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peers}",
        ],
        "kube-apiserver": [
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test",
            "--service-cluster-ip-range=10.0.0.0/24",
        ],
    }
    with ExitStack() as stack:
        for program, flags in commands.items():
            stack.enter_context(daemon(folder / f"{program}.log", program, *flags))
        # Running kubectl over and over would take the processor from a server that is starting.
        log = folder / "kube-apiserver.log"
        wait_until(lambda: "Serving securely" in log.read_text(), "the API server to listen")
        ask = ["kubectl", f"--kubeconfig={kubeconfig}", "get", "--raw=/readyz"]
        wait_until(lambda: attempt(*ask).returncode == 0, "the API server")
        yield kubeconfig
