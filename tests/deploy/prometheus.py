"""A real Prometheus that scrapes the servers given and evaluates our rules."""

import json
import re
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager

import yaml

from deploy.programs import DEPLOY, daemon
from support.server import HANG_SECONDS, wait_until

RULES = DEPLOY / "prometheus/rules.yml"


def rules(kind):
    """The rules that have this key: "alert" or "record"."""
    groups = yaml.safe_load(RULES.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"] if kind in rule]


class Prometheus:
    def __init__(self, address):
        self.url = f"http://{address}"

    def get(self, path, **parameters):
        url = f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=HANG_SECONDS) as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        """A list of (labels, value)."""
        samples = self.get("query", query=expression)["result"]
        return [(sample["metric"], float(sample["value"][1])) for sample in samples]

    def await_scrapes(self, targets):
        """Returns once that many targets have been scraped afresh."""
        fresh = f"timestamp(up) > {time.time()} and up == 1"
        wait_until(lambda: len(self.query(fresh)) == targets, "a scrape of every target")


@contextmanager
def scraping(servers, folder):
    """`servers` maps an `instance` label to a Server. They make up the job "linalgd"."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [server.http_address], "labels": {"instance": instance}}
        for instance, server in servers.items()
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    log = folder / "prometheus.log"
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with daemon(log, "prometheus", *flags, "--web.listen-address=127.0.0.1:0"):
        wait_until(lambda: "ready to receive web requests" in log.read_text(), "Prometheus")
        listening = wait_until(
            lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()), "its address"
        )
        prometheus = Prometheus(listening[1])
        prometheus.await_scrapes(len(servers))
        yield prometheus
