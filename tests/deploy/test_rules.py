"""Prometheus's configuration and rules, by promtool."""

import re
from pathlib import Path

import yaml

from deploy.programs import DEPLOY, run
from deploy.prometheus import rules
from support.server import ROOT

CASES = Path(__file__).with_name("rules_test.yml")
ALERTS = {rule["alert"] for rule in rules("alert")}


def test_the_configuration_and_its_rules_are_valid():
    checked = run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert f"{len(ALERTS) + len(rules('record'))} rules found" in checked


def test_the_rules_fire_when_they_should():
    run("promtool", "test", "rules", CASES)


def test_every_alert_has_a_firing_and_a_silent_case():
    groups = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for group in groups for case in group["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == ALERTS
    assert {case["alertname"] for case in cases if "exp_alerts" not in case} == ALERTS


def test_the_manual_covers_every_rule():
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(Linalgd\w+)`", manual, re.MULTILINE)) == ALERTS
    assert set(re.findall(r"`(job\w*:\S+)`", manual)) == {r["record"] for r in rules("record")}
