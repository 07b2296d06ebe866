"""The C++ SDK behind the methods of the Python one, by way of tests/e2e/sdk_driver.cc."""

import itertools
import json
import subprocess
import threading
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np

import linalgd
from support.server import BIN_DIR, HANG_SECONDS, environment


class _Reference:
    """A handle or a step's output, as the driver knows it."""

    def __init__(self, client, **fields):
        self._client = client
        self.fields = fields

    @property
    def id(self):
        return self._client.ask("id", **self.fields)


def _encode(operand):
    if isinstance(operand, _Reference):
        return operand.fields
    if isinstance(operand, str):
        return {"id": operand}
    array = np.asarray(operand)
    return {"dtype": array.dtype.name, "shape": array.shape, "hex": array.tobytes().hex()}


def _decode(tensor):
    return np.frombuffer(bytes.fromhex(tensor["hex"]), tensor["dtype"]).reshape(tensor["shape"])


def _decode_error(fields):
    error = linalgd.Error(fields["code"], fields["reason"], fields["message"])
    error.step, error.index = fields.get("step"), fields.get("index")
    error.missing = tuple(fields["missing"])
    return error


class CppJob:
    def __init__(self, client):
        self._client = client
        self._steps = []
        self._keeps = []

    def call(self, op, *inputs, outputs=1, **attributes):
        step, inputs = len(self._steps), list(map(_encode, inputs))
        self._steps.append(
            {"op": op, "inputs": inputs, "outputs": outputs, "attributes": attributes}
        )
        values = tuple(_Reference(self._client, step=step, output=i) for i in range(outputs))
        return values[0] if outputs == 1 else values

    def keep(self, value):
        handle = self._client.new_handle()
        self._keeps.append({**handle.fields, "value": _encode(value)})
        return handle

    def run(self, *values, timeout=None):
        job = {"steps": self._steps, "keeps": self._keeps, "returns": list(map(_encode, values))}
        tensors = tuple(map(_decode, self._client.ask("run", timeout, **job)))
        return tensors[0] if len(tensors) == 1 else tensors or None


class CppClient:
    """One `linalgd::Client`, in a process of its own. Threads may share it."""

    def __init__(self, address, timeout=HANG_SECONDS, **tls_files):
        options = {"address": address, "timeout": timeout, **tls_files}
        self._process = subprocess.Popen(
            [BIN_DIR / "sdk_driver", json.dumps(options, default=str)],
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._waiting = {}
        self._reader = threading.Thread(target=self._read_answers, daemon=True)
        self._reader.start()

    def job(self):
        return CppJob(self)

    def call(self, op, *inputs, timeout=None, **attributes):
        job = self.job()
        return job.run(job.call(op, *inputs, **attributes), timeout=timeout)

    def put(self, array):
        handle = self.new_handle()
        self.ask("put", value=_encode(array), **handle.fields)
        return handle

    def named(self, name):
        return _Reference(self, preloaded=name)

    def get(self, tensor):
        return _decode(self.ask("get", **_encode(tensor)))

    def delete(self, tensor):
        self.ask("delete", **_encode(tensor))

    def tensors(self, timeout=None):
        return [SimpleNamespace(id=id) for id in self.ask("list", timeout)]

    def info(self, timeout=None):
        return SimpleNamespace(instance_id=self.ask("info", timeout))

    def close(self):
        """The driver must end cleanly, so that a sanitizer's report fails the test."""
        try:
            self._process.stdin.close()
            status = self._process.wait(HANG_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            self._reader.join()
            self._process.stdout.close()
        assert status == 0, f"sdk_driver ended with status {status}"

    def new_handle(self):
        with self._lock:
            return _Reference(self, handle=next(self._numbers))

    def ask(self, command, timeout=None, **fields):
        if timeout is not None:
            fields["timeout"] = timeout
        with self._lock:
            tag = next(self._numbers)
            future = self._waiting[tag] = Future()
            line = json.dumps({"tag": tag, "command": command, **fields})
            print(line, file=self._process.stdin, flush=True)
        answer = future.result(2 * HANG_SECONDS)
        assert "fault" not in answer, f"sdk_driver: {answer['fault']}"
        if "error" in answer:
            raise _decode_error(answer["error"])
        return answer["value"]

    def _read_answers(self):
        for line in self._process.stdout:
            answer = json.loads(line)
            self._waiting.pop(answer["tag"]).set_result(answer)
        with self._lock:
            for future in self._waiting.values():
                future.set_result({"fault": "it ended without an answer"})
