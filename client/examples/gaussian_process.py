"""Gaussian-process regression of the CO2 in the air at Mauna Loa, on a linalgd server.

The server builds the covariance from the times alone, and keeps its factor. A new measurement adds
one row to that factor. Each prediction is one round trip, from any number of threads.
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
PRIOR_VARIANCE = 66**2 + 2.4**2 + 0.66**2 + 0.18**2 + NOISE_VARIANCE
LIVE_MONTHS = 24


def kernel(job: linalgd.Job, left: Array, right: Array) -> linalgd.Value:
    """The covariance, in ppm², of each time on the left with each on the right."""
    squares = job.cdist(left[:, None], right[:, None])
    phases = job.sin(np.pi * job.sqrt(squares))
    trend = 66**2 * job.exp(squares / (-2 * 67**2))
    seasons = 2.4**2 * job.exp(squares / (-2 * 90**2) - phases**2 * (2 / 1.3**2))
    irregularities = 0.66**2 * (1 + squares / (2 * 0.78 * 1.2**2)) ** -0.78
    weather = 0.18**2 * job.exp(squares / (-2 * 0.134**2))
    return trend + seasons + irregularities + weather


class GaussianProcess:
    def __init__(self, client: linalgd.Client, times: Array, values: Array, level: float) -> None:
        """`level` is the mean that it expects before it has seen any data."""
        self.client, self.level = client, level
        job = client.job()
        covariance = kernel(job, times, times) + NOISE_VARIANCE * job.eye(len(times))
        self._fit(job, job.cholesky(covariance, lower=True, packed=True), times, values)

    def learn(self, time: float, value: float) -> None:
        """Adds one measurement in O(n²) work, where fitting again would take O(n³)."""
        times = np.append(self.times, time)
        # A job of its own keeps the factor's recipe short, so its handle seldom needs the bytes.
        job = self.client.job()
        column = job.run(kernel(job, times[-1:], times)[0])
        column[-1] += NOISE_VARIANCE

        job = self.client.job()
        factor = job.cholesky_append(self.factor, column, lower=True)
        self._fit(job, factor, times, np.append(self.values, value))

    def predict(self, times: Array) -> tuple[Array, Array]:
        """Returns the mean and the variance of a measurement at each time."""
        job = self.client.job()
        cross = kernel(job, self.times, times)
        whitened = job.solve_triangular(self.factor, cross, lower=True)
        means, variances = job.run(
            self.level + job.input(self.weights) @ cross,
            PRIOR_VARIANCE - job.sum(whitened**2, axis=0),
        )
        return means, variances

    def _fit(self, job: linalgd.Job, factor: linalgd.Value, times: Array, values: Array) -> None:
        y = values - self.level
        weights = job.cho_solve(factor, y, lower=True)
        # If the server ever loses these two, their handles restore them.
        kept = job.keep(factor), job.keep(weights)
        half_log_determinant = job.sum(job.log(job.diagonal(factor, lower=True)))
        log_density = job.run(weights @ y / -2 - half_log_determinant)
        self.log_marginal_likelihood = float(log_density - len(y) / 2 * np.log(2 * np.pi))
        (self.factor, self.weights), self.times, self.values = kept, times, values


def plot(model: GaussianProcess, path: str) -> None:
    from matplotlib.figure import Figure  # Only --plot needs it.

    times = np.linspace(1985, 2020, 700)
    mean, variance = model.predict(times)
    margin = 1.96 * np.sqrt(variance)
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.add_subplot(xlim=(1985, 2020), ylim=(340, 410), ylabel="CO₂ at Mauna Loa (ppm)")
    axes.plot(model.times, model.values, "k.", markersize=3, label="Monthly measurements")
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
    times = years + (months - 0.5) / 12
    with linalgd.connect(options.server) as client, ThreadPoolExecutor() as callers:
        model = GaussianProcess(client, times[:-LIVE_MONTHS], ppm[:-LIVE_MONTHS], ppm.mean())
        errors = []
        for time, value in zip(times[-LIVE_MONTHS:], ppm[-LIVE_MONTHS:], strict=True):
            (forecast,), _ = model.predict(np.array([time]))
            errors.append(abs(forecast - value))
            model.learn(time, value)
        print(f"{LIVE_MONTHS} months, one at a time: mean forecast error {np.mean(errors):.2f} ppm")
        print(f"{len(ppm)} months, log marginal likelihood {model.log_marginal_likelihood:.2f}")
        questions = [np.array([year + 0.5]) for year in (2002, 2005, 2010, 2020)]
        answers = callers.map(model.predict, questions)
        for (time,), ((mean,), (variance,)) in zip(questions, answers, strict=True):
            print(f"mid-{int(time)}: {mean:.1f} ppm, standard deviation {np.sqrt(variance):.2f}")
        if options.plot:
            plot(model, options.plot)


if __name__ == "__main__":
    main()
