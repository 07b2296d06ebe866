"""The C++ SDK plays the repair scenarios that the Python one does."""

from contextlib import ExitStack, closing

import pytest

from support.cpp_client import CppClient
from support.repair_scenarios import SCENARIOS
from support.scenario import play


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(tmp_path, name):
    with ExitStack() as stack:
        play(SCENARIOS[name], lambda to: stack.enter_context(closing(CppClient(to))), tmp_path)
