"""Races the Python package against scikit-learn and SpeechBrain, and against the same calls made from Rust.

Run it with `cargo xtask bench --python`. Its argument is the program `library-calls`.
"""

import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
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
RANK = 150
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


def load_speechbrain() -> ModuleType:
    """Its PLDA module alone, which needs no PyTorch."""
    package = importlib.util.find_spec("speechbrain")
    if package is None or package.origin is None:
        sys.exit("error: SpeechBrain is not installed\n  help: run `pip install --no-deps speechbrain`")
    sys.path.append(str(Path(package.origin).parent / "processing"))
    return importlib.import_module("PLDA_LDA")


def speechbrain_plda(module: ModuleType, vectors: Array, speakers: Array, test: Array) -> Array:
    """Trains, and scores all pairs of `test` without the slow checks of the trial list."""

    def wrapped(rows: Array, names: Array) -> Any:
        unknown = np.full(len(rows), None)
        ids = np.arange(len(rows)).astype(str)
        return module.StatObject_SB(names.astype(str), ids, unknown, unknown, np.ones((len(rows), 1)), rows)

    plda = module.PLDA(rank_f=RANK, nb_iter=PLDA_ITERATIONS)
    plda.plda(wrapped(vectors, speakers))
    sides = wrapped(test, np.arange(len(test)))
    return module.fast_PLDA_scoring(
        sides, sides, module.Ndx(), plda.mean, plda.F, plda.Sigma, check_missing=False
    ).scoremat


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
    speechbrain = load_speechbrain()
    speakers = np.repeat(np.arange(SPEAKERS), PER_SPEAKER)
    means = random.normal(size=(SPEAKERS, RANK)) @ random.normal(size=(RANK, DIM)) / np.sqrt(RANK)
    vectors = means[speakers] + random.normal(size=(len(speakers), DIM))
    test = vectors[:SCORED_ROWS]

    def train_and_score() -> Array:
        return ivlab.GPLDA(RANK, iterations=PLDA_ITERATIONS).fit(vectors, speakers).llr(test, test)

    from_python, from_rust, ours = beside_rust(train_and_score, ["plda", DIM, RANK, PER_SPEAKER, SCORED_ROWS], vectors)
    theirs, scores = timed(lambda: speechbrain_plda(speechbrain, vectors, speakers, test))
    report("PLDA", "SpeechBrain", theirs, from_python, from_rust)
    print(f"  correlation of the scores: {np.corrcoef(ours.ravel(), scores.ravel())[0, 1]:.4f}")


if __name__ == "__main__":
    race_plda(np.random.default_rng(0))
    race_ubm(np.random.default_rng(0))
