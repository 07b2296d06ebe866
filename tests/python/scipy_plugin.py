"""A pytest plugin that puts `client.linalg` in place of SciPy's functions, for SciPy's tests."""

import functools
import inspect
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import scipy.linalg
import scipy.stats  # Before the replacement, so that it makes the tests' inputs with SciPy's own.

import linalgd
from python.scipy_exceptions import FAILING, FUNCTIONS, MAY_FAIL, UNIMPLEMENTED

_calls = Counter()  # In the current test.
_summary = {"tests": Counter(), "calls": Counter(), "failing": Counter()}


def pytest_addoption(parser):
    parser.addoption("--linalgd", help="the server's address")
    parser.addoption("--summary", type=Path, help="where to write the counts, as JSON")


def pytest_configure(config):
    client = linalgd.connect(config.getoption("linalgd"))
    config.add_cleanup(client.close)
    for name in FUNCTIONS:
        ours, scipys = getattr(client.linalg, name), getattr(scipy.linalg, name)
        setattr(scipy.linalg, name, _stand_in(name, ours, scipys))


def _stand_in(name, ours, scipys):
    @functools.wraps(ours)
    def call(*arguments, **keywords):
        answerer = name
        try:
            return ours(*arguments, **keywords)
        except NotImplementedError:
            given = inspect.signature(ours).bind(*arguments, **keywords).arguments
            if not any(allows(name, given) for allows in UNIMPLEMENTED.values()):
                raise
            answerer = "SciPy"
            return scipys(*arguments, **keywords)
        finally:
            _calls[answerer] += 1

    return call


def pytest_collection_modifyitems(items):
    for item in items:
        for pattern, reason in (FAILING | MAY_FAIL).items():
            if re.search(pattern, item.nodeid):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=pattern in FAILING))
                _summary["failing"][pattern] += 1


def pytest_runtest_logreport(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        _summary["tests"]["skipped by SciPy"] += 1
    elif report.when == "call" and _calls:
        served = sum(_calls[name] for name in FUNCTIONS)
        if not report.passed:
            kind = "failed" if report.failed else "failed as listed"
        elif _calls["SciPy"]:
            kind = "passed, partly unimplemented" if served else "wholly unimplemented"
        else:
            kind = "passed"
        _summary["tests"][kind] += 1
        _summary["calls"] += _calls
    if report.when == "teardown":
        _calls.clear()


def pytest_sessionfinish(session):
    session.config.getoption("summary").write_text(json.dumps(_summary))
