"""The model that Triton's Python back end loads. Each call gets one of its batcher's batches."""

import json

import numpy as np
import triton_python_backend_utils as triton

from bench.peers.solver import make_solver


class TritonPythonModel:
    def initialize(self, arguments):
        parameters = json.loads(arguments["model_config"])["parameters"]
        self._solve = make_solver(**json.loads(parameters["solver"]["string_value"]))

    def execute(self, requests):
        right_sides = np.concatenate([request.inputs()[0].as_numpy() for request in requests])
        solutions = self._solve(right_sides)
        return [triton.InferenceResponse([triton.Tensor("x", x[None])]) for x in solutions]
