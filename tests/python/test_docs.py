"""The examples in the manual and in the docstrings run, and print what they promise."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest

import linalgd
from python.examples import promised_output, python_blocks
from support.sdk import DOCUMENTED_ADDRESS
from support.server import ROOT

pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture
def address(serve, tmp_path, tmp_path_factory):
    np.save(tmp_path / "factor.npy", np.array([[2.0, 0, 0], [1, 3, 0], [4, 5, 8]]))
    return serve("--preload", tmp_path, "--data-dir", tmp_path_factory.mktemp("data")).address


def test_the_manual(address, capsys):
    namespace = {}
    for block in python_blocks(ROOT / "docs/python.md", address):
        exec(block, namespace)
        assert capsys.readouterr().out.splitlines() == promised_output(block), block


def test_the_docstrings(address):
    names = [module.name for module in pkgutil.walk_packages(linalgd.__path__, "linalgd.")]
    runner = doctest.DocTestRunner(verbose=False)
    with linalgd.connect(address) as client:
        for module in map(importlib.import_module, ["linalgd", *names]):
            given = {"np": np, "linalgd": linalgd, "client": client}
            for test in doctest.DocTestFinder().find(module, globs=given):
                for example in test.examples:
                    example.source = example.source.replace(DOCUMENTED_ADDRESS, address)
                runner.run(test)
    assert runner.tries > 30
    assert runner.failures == 0
