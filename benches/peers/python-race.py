"""Races the Python package against scikit-learn and NumPy, and against the same calls made from Rust.

Run it with `cargo xtask bench --python`. Its argument is the program `library-calls`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import ivlab

Array = NDArray[Any]

ROUNDS = 7
FRAMES = 500_000
FRAME_DIM = 72
COMPONENTS = 256
UBM_ITERATIONS = 20
SPEAKERS = 5000
PER_SPEAKER = 20
DIM = 200
PLDA_ITERATIONS = 10
SCORED_ROWS = 5000


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def beside_rust(work: Callable[[], Any], command: list[Any], array: Array) -> tuple[float, float, Any]:
    """The median seconds from Python and from Rust, which take turns, and Python's result."""
    from_python = []
    from_rust = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "rows"
        array.astype("<f4").tofile(file)
        arguments = [str(part) for part in [sys.argv[1], command[0], file, *command[1:]]]
        for _ in range(ROUNDS):
            from_rust.append(float(subprocess.check_output(arguments)))
            seconds, result = timed(work)
            from_python.append(seconds)
    return statistics.median(from_python), statistics.median(from_rust), result


def numpy_plda(vectors: Array, speakers: Array, test: Array) -> Array:
    """Two-covariance EM, a speaker at a time as SpeechBrain and bob have it, and then all scores as one product."""
    mean = vectors.mean(axis=0)
    centered = vectors - mean
    counts = np.bincount(speakers)
    sums = np.zeros((len(counts), DIM))
    np.add.at(sums, speakers, centered)
    scatter = centered.T @ centered
    between = sums.T @ (sums / counts[:, None] ** 2) / len(counts)
    within = (scatter - sums.T @ (sums / counts[:, None])) / (len(vectors) - len(counts))
    for _ in range(PLDA_ITERATIONS):
        between_precision = np.linalg.inv(between)
        within_precision = np.linalg.inv(within)
        # Speakers with equal counts share their posterior covariance.
        covariances = {count: np.linalg.inv(between_precision + count * within_precision) for count in set(counts)}
        means = np.empty_like(sums)
        between = np.zeros((DIM, DIM))
        within = scatter.copy()
        for speaker, count in enumerate(counts):
            means[speaker] = covariances[count] @ (within_precision @ sums[speaker])
            moment = covariances[count] + np.outer(means[speaker], means[speaker])
            between += moment
            within += count * moment
        cross = sums.T @ means
        between /= len(counts)
        within = (within - cross - cross.T) / len(vectors)

    total = between + within
    joint = np.block([[total, between], [between, total]])
    precision = np.linalg.inv(joint)
    offsets = test - mean
    own = 0.5 * np.sum(offsets @ (np.linalg.inv(total) - precision[:DIM, :DIM]) * offsets, axis=1)
    constant = np.linalg.slogdet(total)[1] - 0.5 * np.linalg.slogdet(joint)[1]
    return own[:, None] + own - offsets @ precision[:DIM, DIM:] @ offsets.T + constant


def report(work: str, peer: str, theirs: float, from_python: float, from_rust: float) -> None:
    print(f"{work}: {peer} {theirs:.2f} s, ivlab {from_python:.3f} s ({theirs / from_python:.1f} ×)")
    print(f"  from Rust {from_rust:.3f} s, so Python costs {from_python / from_rust - 1:+.1%}")


def race_ubm(random: np.random.Generator) -> None:
    # The Gaussians overlap as those of speech do.
    means = 0.54 * random.normal(size=(COMPONENTS, FRAME_DIM))
    frames = means[random.integers(COMPONENTS, size=FRAMES)] + random.normal(size=(FRAMES, FRAME_DIM))
    frames = frames.astype(np.float32)
    settings: dict[str, Any] = {"components": COMPONENTS, "iterations": UBM_ITERATIONS}
    command = ["ubm", FRAME_DIM, json.dumps(settings)]
    from_python, from_rust, ours = beside_rust(lambda: ivlab.UBM(**settings).fit(frames), command, frames)
    peer = GaussianMixture(COMPONENTS, covariance_type="diag", max_iter=UBM_ITERATIONS, tol=0, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs, _ = timed(lambda: peer.fit(frames))
    report("UBM", "scikit-learn", theirs, from_python, from_rust)
    print(f"  log-likelihood of a frame: {peer.score(frames):.3f} and {ours.score(frames):.3f}")


def race_plda(random: np.random.Generator) -> None:
    speakers = np.repeat(np.arange(SPEAKERS), PER_SPEAKER)
    vectors = 0.5 * random.normal(size=(SPEAKERS, DIM))[speakers] + random.normal(size=(len(speakers), DIM))
    test = vectors[:SCORED_ROWS]

    def train_and_score() -> Array:
        return ivlab.TwoCovPLDA(iterations=PLDA_ITERATIONS).fit(vectors, speakers).llr(test, test)

    from_python, from_rust, ours = beside_rust(train_and_score, ["plda", DIM, PER_SPEAKER, SCORED_ROWS], vectors)
    theirs, scores = timed(lambda: numpy_plda(vectors, speakers, test))
    report("PLDA", "NumPy", theirs, from_python, from_rust)
    print(f"  largest difference in a score: {np.abs(ours - scores).max():.1e}")


if __name__ == "__main__":
    race_plda(np.random.default_rng(0))
    race_ubm(np.random.default_rng(0))
