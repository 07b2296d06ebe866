"""The suites, by name. Only those that run load their peers."""

import importlib

# Each is a module here, with _ for -, whose `run(rounds)` returns a Suite.
SUITES = [
    *("limits", "solve", "solve-threads", "solve-many", "dense", "argmin", "tensor", "nearest"),
    *("hard-points", "stacks", "one-caller", "remote", "services", "small", "bulk", "python"),
    *("load", "scaling", "growth", "tenants"),
]


def run_suite(name, rounds):
    return importlib.import_module(f"bench.{name.replace('-', '_')}").run(rounds)
