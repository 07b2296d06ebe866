"""The actions that a scenario lists, and a stage that performs them with either SDK.

An operand is a `Step`, the name of a handle, an `Id`, or anything that NumPy takes for an array.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pytest

import linalgd
from support.checks import assert_same_bits, metric_sum
from support.rewriting_relay import RewritingRelay
from support.server import Server


class Step:
    def __init__(self, op, *inputs, **attributes):
        self.op, self.inputs, self.attributes = op, inputs, attributes


@dataclass
class Id:
    """A handle's bare id."""

    of: str


@dataclass
class Failure:
    reason: str
    step: int | None = None
    message_start: str = ""


class Stage:
    """What the actions of one scenario share."""

    def __init__(self, connect, stack, folder):
        self.connect, self.stack, self.folder = connect, stack, folder
        self.servers, self.handles = [], {}
        self.client = self.relay = None

    def operand(self, operand, job=None):
        if isinstance(operand, Step):
            inputs = [self.operand(x, job) for x in operand.inputs]
            return job.call(operand.op, *inputs, **operand.attributes)
        if isinstance(operand, Id):
            return self.handles[operand.of].id
        return self.handles[operand] if isinstance(operand, str) else np.asarray(operand)


def play(actions, connect, folder):
    """`connect` makes a client from an address. `folder` is empty."""
    with ExitStack() as stack:
        stage = Stage(connect, stack, folder)
        for action in actions:
            action.perform(stage)


@dataclass
class Serve:
    """Starts the servers, and connects to them all."""

    flags: Sequence[str] = ()
    replicas: int = 1
    relayed: bool = False

    def perform(self, stage):
        for _ in range(self.replicas):
            server = Server(*self.flags, "--preload", stage.folder)
            stage.servers.append(stage.stack.enter_context(server))
        address = ",".join(server.address for server in stage.servers)
        if self.relayed:
            stage.relay = stage.stack.enter_context(RewritingRelay(*stage.servers))
            address = stage.relay.address
        stage.client = stage.connect(address)


class Restart:
    def perform(self, stage):
        for server in stage.servers:
            server.restart()


@dataclass
class Preload:
    """It takes effect when a server next starts."""

    name: str
    array: object

    def perform(self, stage):
        np.save(stage.folder / f"{self.name}.npy", self.array)


@dataclass
class RemoveOperation:
    """The server, which must be relayed, then acts as a version from before the operation."""

    op: str

    def perform(self, stage):
        stage.relay.replacements[self.op.encode()] = self.op.upper().encode()


@dataclass
class Put:
    name: str
    array: object

    def perform(self, stage):
        stage.handles[self.name] = stage.client.put(np.asarray(self.array))


@dataclass
class Named:
    """Makes a handle of a preloaded name."""

    name: str

    def perform(self, stage):
        stage.handles[self.name] = stage.client.named(self.name)


@dataclass
class Delete:
    name: str

    def perform(self, stage):
        stage.client.delete(stage.handles[self.name])


@dataclass
class Run:
    """One job. It either `gives` an array for each of its `returns`, bit for bit, or `fails`."""

    returns: Sequence[object] = ()
    gives: Sequence[object] = ()
    keeps: dict[str, object] = field(default_factory=dict)
    fails: Failure | None = None

    def perform(self, stage):
        job = stage.client.job()
        returns = [stage.operand(value, job) for value in self.returns]
        kept = {name: job.keep(stage.operand(value, job)) for name, value in self.keeps.items()}
        if self.fails:
            with pytest.raises(linalgd.Error) as raised:
                job.run(*returns)
            error = raised.value
            start = error.message[: len(self.fails.message_start)]
            assert Failure(error.reason, error.step, start) == self.fails, (error.step, error)
            return
        results = job.run(*returns)
        arrays = [results] if len(returns) == 1 else results or ()
        for array, expected in zip(arrays, self.gives, strict=True):
            assert_same_bits(array, expected)
        stage.handles |= kept


@dataclass
class Together:
    """The threads share the actions among them."""

    threads: int
    actions: Sequence[object]

    def perform(self, stage):
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(lambda action: action.perform(stage), self.actions))


@dataclass
class ExpectResident:
    """The server holds these handles' tensors and no others."""

    names: Sequence[str]

    def perform(self, stage):
        listed = sorted(tensor.id for tensor in stage.client.tensors())
        assert listed == sorted(stage.handles[name].id for name in self.names), listed


class ExpectMetric:
    """Its sum over the servers, since they last started, lies in a closed range."""

    def __init__(self, name, least, most=math.inf, **labels):
        self.name, self.least, self.most, self.labels = name, least, most, labels

    def perform(self, stage):
        total = sum(metric_sum(server, self.name, **self.labels) for server in stage.servers)
        assert self.least <= total <= self.most, (total, vars(self))
