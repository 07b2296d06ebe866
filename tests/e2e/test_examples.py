"""The programs in client/examples agree with scikit-learn and SciPy, and with docs/examples.md."""

import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared, RationalQuadratic, WhiteKernel
from sklearn.mixture import GaussianMixture

import linalgd
from support.checks import metric_sum
from support.server import BIN_DIR, HANG_SECONDS, ROOT

EXAMPLES = ROOT / "client/examples"
DIGITS = EXAMPLES / "data/digits.csv"
GaussianProcess = runpy.run_path(EXAMPLES / "gaussian_process.py")["GaussianProcess"]
kmeans = runpy.run_path(EXAMPLES / "kmeans.py")["kmeans"]
mixture = SimpleNamespace(**runpy.run_path(EXAMPLES / "mixture.py"))


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=4 * HANG_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_documented(output):
    assert f"```text\n{output}```" in (ROOT / "docs/examples.md").read_text(), output


@pytest.fixture
def client(server):
    with linalgd.connect(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def co2():
    years, months, ppm = np.loadtxt(EXAMPLES / "data/co2.csv", delimiter=",", skiprows=1).T
    return years + (months - 0.5) / 12, ppm


@pytest.fixture(scope="module")
def regressor(co2):
    times, ppm = co2
    kernel = (
        66**2 * RBF(67)
        + 2.4**2 * RBF(90) * ExpSineSquared(1.3, periodicity=1)
        + 0.66**2 * RationalQuadratic(1.2, alpha=0.78)
        + 0.18**2 * RBF(0.134)
        + WhiteKernel(0.19**2)
    )
    unfitted = GaussianProcessRegressor(kernel, alpha=0, optimizer=None)
    return unfitted.fit(times[:, None], ppm - ppm.mean())


@pytest.fixture
def ask_concurrently(co2, regressor, rng):
    """Has many threads ask a model about different times, and checks each one's answer."""

    def ask(model, callers):
        questions = [rng.uniform(1950, 2030, 1 + caller % 4) for caller in range(callers)]
        with ThreadPoolExecutor(callers) as pool:
            answers = list(pool.map(model.predict, questions))
        for times, (mean, variance) in zip(questions, answers, strict=True):
            offset, deviation = regressor.predict(times[:, None], return_std=True)
            np.testing.assert_allclose(mean, co2[1].mean() + offset, rtol=1e-8, strict=True)
            np.testing.assert_allclose(variance, deviation**2, rtol=1e-6, strict=True)

    return ask


def fitted(client, co2, live=0):
    """A model that has learnt its last `live` months one at a time."""
    times, ppm = co2
    known = len(times) - live
    model = GaussianProcess(client, times[:known], ppm[:known], ppm.mean())
    for time, value in zip(times[known:], ppm[known:], strict=True):
        model.learn(time, value)
    return model


@pytest.mark.parametrize("live", [0, 40])
def test_gaussian_process_agrees_with_scikit_learn(client, co2, regressor, ask_concurrently, live):
    model = fitted(client, co2, live)
    expected = regressor.log_marginal_likelihood_value_
    assert model.log_marginal_likelihood == pytest.approx(expected, rel=1e-7)
    ask_concurrently(model, 32)


def test_a_prediction_is_one_small_job_and_callers_share_batches(serve, co2, ask_concurrently):
    server, _ = serve("--max-batch-wait", "50ms")
    with linalgd.connect(server.address) as client:
        model = fitted(client, co2)
        jobs = metric_sum(server, "jobs_total")
        payload = metric_sum(server, "payload_bytes_total")
        ask_concurrently(model, 16)
    assert metric_sum(server, "jobs_total") - jobs == 16
    assert metric_sum(server, "payload_bytes_total") - payload < model.factor.nbytes / 4
    assert metric_sum(server, "batch_size_sum") > metric_sum(server, "batch_size_count")


def test_no_covariance_is_uploaded_and_the_factor_is_seldom_downloaded(serve, co2):
    server, _ = serve()
    with linalgd.connect(server.address) as client:
        size = fitted(client, co2, live=20).factor.nbytes
    assert metric_sum(server, "payload_bytes_total", direction="in") < size / 2
    assert metric_sum(server, "payload_bytes_total", direction="out") < 3 * size


def test_the_factor_survives_a_restart_unnoticed(serve, co2, ask_concurrently):
    server, _ = serve()
    with linalgd.connect(server.address) as client:
        model = fitted(client, co2, live=3)
        server.restart()
        assert client.tensors() == []
        ask_concurrently(model, 8)
        assert {model.factor.id, model.weights.id} <= {kept.id for kept in client.tensors()}
        jobs = metric_sum(server, "jobs_total")
        ask_concurrently(model, 1)
        assert metric_sum(server, "jobs_total") - jobs == 1


def test_gaussian_process_as_a_program(server, tmp_path):
    program, plot = EXAMPLES / "gaussian_process.py", tmp_path / "fit.png"
    assert_documented(
        output_of(sys.executable, program, "--server", server.address, "--plot", plot)
    )
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def digits():
    return np.loadtxt(DIGITS, delimiter=",")


@pytest.mark.parametrize("size", [4, 16, 64])
def test_kmeans_and_its_codes_agree_with_scikit_learn(client, digits, size):
    training, unseen = np.split(digits[:, :-1], [500])
    expected = KMeans(size, init=training[:size], n_init=1, tol=0).fit(training)
    centres = kmeans(client, np.float32(training), np.float32(training[:size]))
    np.testing.assert_allclose(centres, expected.cluster_centers_, atol=1e-5)
    codes, squared_errors = client.nearest(np.float32(unseen), centres)
    assert codes[:, 0].tolist() == expected.predict(unseen).tolist()
    assert squared_errors.sum() == pytest.approx(-expected.score(unseen), rel=1e-5)


def test_a_centre_that_wins_no_image_stays_put(client):
    centres = kmeans(client, np.float32([[0], [2], [7]]), np.float32([[0], [6], [100]]))
    assert centres.tolist() == [[1], [7], [100]]


def test_kmeans_as_a_program(server):
    assert_documented(output_of(sys.executable, EXAMPLES / "kmeans.py", "--server", server.address))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_mixture_agrees_with_scikit_learn(serve, digits):
    images = mixture.shrink(digits[:, :-1])
    start = mixture.first_guess(images[:10])
    expected = GaussianMixture(
        10,
        tol=0,
        max_iter=8,
        reg_covar=mixture.LEAST_VARIANCE,
        init_params="random",  # The next three override it, and it costs less than k-means.
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances),
    ).fit(images)
    server, _ = serve()
    with linalgd.connect(server.address) as client:
        found = mixture.fit(client, images, start, 8)
        job = client.job()
        shares, log_likelihoods = job.run(*mixture.expect(job, job.input(images), found))
    assert metric_sum(server, "jobs_total") == 1 + 8 + 1  # The upload, the iterations, and that.
    for name, actual in found._asdict().items():
        np.testing.assert_allclose(actual, getattr(expected, f"{name}_"), atol=1e-8, strict=True)
    np.testing.assert_allclose(shares.T, expected.predict_proba(images), atol=1e-8, strict=True)
    np.testing.assert_allclose(log_likelihoods, expected.score_samples(images), strict=True)


def test_the_mixture_as_a_program(server):
    assert_documented(
        output_of(sys.executable, EXAMPLES / "mixture.py", "--server", server.address)
    )


@pytest.fixture(scope="module")
def outliers(tmp_path_factory):
    """The C++ example, built against the installed SDK."""
    prefix, build = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("build")
    output_of("cmake", "--install", BIN_DIR.parent, "--prefix", prefix)
    output_of("cmake", "-S", EXAMPLES, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)
    return build / "outliers"


def test_outliers_agree_with_scipy(outliers, server, digits, tmp_path):
    assert_documented(output_of(outliers, DIGITS, server.address))
    # The first 33 leave a last group of one image.
    for table in (digits, digits[:33], digits[:3]):
        np.savetxt(tmp_path / "table.csv", table, delimiter=",")
        output = output_of(outliers, tmp_path / "table.csv", server.address)
        found = np.array(re.findall(r"line (\d+), a (\d): distance (\S+)", output), float)

        images = table[:, :-1]
        precision = np.linalg.inv(np.cov(images, rowvar=False, bias=True) + np.eye(64))
        distances = cdist(images, [images.mean(0)], "mahalanobis", VI=precision)[:, 0]
        rows = np.argsort(-distances)[:5]
        expected = np.column_stack([rows + 1, table[rows, -1], distances[rows]])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, strict=True)


def test_outliers_refuses_a_bad_table(outliers, server, tmp_path):
    (tmp_path / "short.csv").write_text("1,2,3\n")
    for name, cause in [("short.csv", "not 65 numbers"), ("absent.csv", "cannot read")]:
        command = [outliers, tmp_path / name, server.address]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)
        assert (done.returncode, done.stdout) == (1, "")
        assert name in done.stderr and cause in done.stderr
