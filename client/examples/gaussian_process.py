"""Gaussian-process regression of the CO2 in the air at Mauna Loa, on a linalgd server.

The covariance crosses the wire once, and its factor stays on the server. After that each
prediction is one round trip, from any number of threads.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import linalgd

Array = NDArray[np.float64]

DATA = Path(__file__).parent / "data" / "co2.csv"
NOISE_VARIANCE = 0.19**2


def kernel(gap: Array) -> Array:
    """The covariance, in ppm², of two times that are `gap` years apart."""
    trend = 66**2 * np.exp(-0.5 * (gap / 67) ** 2)
    seasons = 2.4**2 * np.exp(-0.5 * (gap / 90) ** 2 - 2 * (np.sin(np.pi * gap) / 1.3) ** 2)
    irregularities = 0.66**2 * (1 + (gap / 1.2) ** 2 / (2 * 0.78)) ** -0.78
    weather = 0.18**2 * np.exp(-0.5 * (gap / 0.134) ** 2)
    return np.asarray(trend + seasons + irregularities + weather)


class GaussianProcess:
    def __init__(self, client: linalgd.Client, times: Array, values: Array) -> None:
        self.client, self.times, self.level = client, times, values.mean()
        y = values - self.level
        covariance = kernel(times[:, None] - times) + NOISE_VARIANCE * np.eye(len(times))

        job = client.job()
        factor = job.cholesky(linalgd.pack(covariance, lower=True), lower=True)
        weights = job.cho_solve(factor, y, lower=True)
        # If the server ever loses these two, their handles compute them again.
        self.factor, self.weights = job.keep(factor), job.keep(weights)
        misfit, half_log_determinant = job.run(
            job.matmul(y, weights), job.sum(job.log(job.diagonal(factor, lower=True)))
        )
        self.log_marginal_likelihood = float(
            -misfit / 2 - half_log_determinant - len(y) / 2 * np.log(2 * np.pi)
        )

    def predict(self, times: Array) -> tuple[Array, Array]:
        """Returns the mean and the variance of a measurement at each time."""
        cross = kernel(self.times[:, None] - times)
        prior_variance = kernel(np.zeros_like(times)) + NOISE_VARIANCE

        job = self.client.job()
        mean = job.add(job.matmul(self.weights, cross), self.level)
        whitened = job.solve_triangular(self.factor, cross, lower=True)
        explained = job.sum(job.multiply(whitened, whitened), axis=0)
        means, variances = job.run(mean, job.subtract(prior_variance, explained))
        return means, variances


def plot(model: GaussianProcess, values: Array, path: str) -> None:
    from matplotlib.figure import Figure  # Only --plot needs it.

    times = np.linspace(1985, 2020, 700)
    mean, variance = model.predict(times)
    margin = 1.96 * np.sqrt(variance)
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.add_subplot(xlim=(1985, 2020), ylim=(340, 410), ylabel="CO₂ at Mauna Loa (ppm)")
    axes.plot(model.times, values, "k.", markersize=3, label="Monthly measurements")
    axes.plot(times, mean, linewidth=1, label="Predicted mean")
    axes.fill_between(times, mean - margin, mean + margin, alpha=0.25, label="95% band")
    axes.legend(loc="upper left")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051", help="the server's gRPC address")
    parser.add_argument("--plot", metavar="FILE", help="draw the fit; needs matplotlib")
    options = parser.parse_args()

    years, months, ppm = np.loadtxt(DATA, delimiter=",", skiprows=1, unpack=True)
    with linalgd.connect(options.server) as client, ThreadPoolExecutor() as callers:
        model = GaussianProcess(client, years + (months - 0.5) / 12, ppm)
        print(f"{len(ppm)} months, log marginal likelihood {model.log_marginal_likelihood:.2f}")
        questions = [np.array([year + 0.5]) for year in (2002, 2005, 2010, 2020)]
        answers = callers.map(model.predict, questions)
        for (time,), ((mean,), (variance,)) in zip(questions, answers, strict=True):
            print(f"mid-{int(time)}: {mean:.1f} ppm, standard deviation {np.sqrt(variance):.2f}")
        if options.plot:
            plot(model, ppm, options.plot)


if __name__ == "__main__":
    main()
