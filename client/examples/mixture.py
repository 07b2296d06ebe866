"""Fits a mixture of Gaussians to handwritten digits on a linalgd server.

The components' covariances are one stack of matrices, so no step loops over them. The images stay
on the server, and each iteration of expectation-maximisation is one round trip.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import linalgd

Array = NDArray[np.float64]

DATA = Path(__file__).parent / "data" / "digits.csv"
# Some pixels are always blank, so a covariance would be singular without this on its diagonal.
LEAST_VARIANCE = 0.1


class Mixture(NamedTuple):
    weights: Array  # [k]
    means: Array  # [k, d]
    covariances: Array  # [k, d, d]


def expect(
    job: linalgd.Job, x: linalgd.Value, mixture: Mixture
) -> tuple[linalgd.Value, linalgd.Value]:
    """Each component's share of each row of x, [k, n], and each row's log likelihood, [n]."""
    weights, means, covariances = mixture
    factors = job.cholesky(covariances, lower=True)
    whitened = job.solve_triangular(factors, x.T - means[:, :, None], lower=True)
    half_log_determinants = job.sum(job.log(job.diagonal(factors)), keepdims=True)
    constants = np.log(weights[:, None]) - means.shape[1] / 2 * np.log(2 * np.pi)
    joint = job.sum(whitened**2, axis=1) / -2 - half_log_determinants + constants
    log_likelihoods = job.logsumexp(joint, axis=0)
    return job.exp(joint - log_likelihoods), log_likelihoods


def maximise(job: linalgd.Job, x: linalgd.Value, shares: linalgd.Value, d: int) -> Mixture:
    """Runs the job, and gives the mixture that best explains those shares."""
    portions = shares / job.sum(shares, keepdims=True)
    means = portions @ x
    centred = x.T - means[:, :, None]
    covariances = (centred * portions[:, None]) @ centred.mT + LEAST_VARIANCE * job.eye(d)
    return Mixture(*job.run(job.mean(shares), means, covariances))


def fit(client: linalgd.Client, images: Array, mixture: Mixture, iterations: int) -> Mixture:
    resident = client.put(images)
    for _ in range(iterations):
        job = client.job()
        x = job.input(resident)
        shares, _ = expect(job, x, mixture)
        mixture = maximise(job, x, shares, images.shape[1])
    return mixture


def shrink(pixels: Array) -> Array:
    """From 8 by 8 to 4 by 4, so that a few dozen images can settle a covariance."""
    return np.asarray(pixels.reshape(-1, 4, 2, 4, 2).mean((2, 4)).reshape(-1, 16))


def first_guess(means: Array) -> Mixture:
    k, d = means.shape
    return Mixture(np.full(k, 1 / k), means, np.tile(np.eye(d), (k, 1, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051", help="the server's gRPC address")
    options = parser.parse_args()

    table = np.loadtxt(DATA, delimiter=",")
    images, digits = shrink(table[:, :-1]), table[:, -1]
    # The first ten images are the digits 0 to 9. It sees no other label.
    mixture = first_guess(images[:10])
    with linalgd.connect(options.server) as client:
        for iterations in (10, 20, 30):
            mixture = fit(client, images, mixture, 10)
            job = client.job()
            shares, log_likelihoods = expect(job, job.input(images), mixture)
            components, score = job.run(job.argmax(shares, axis=0), job.mean(log_likelihoods))
            right = np.mean(components == digits)
            print(f"{iterations} iterations: log likelihood {score:.3f}, {right:.0%} digits right")


if __name__ == "__main__":
    main()
