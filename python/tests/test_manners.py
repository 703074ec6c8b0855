"""Bad input, threads, signals and forks."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import ivlab

X = np.random.default_rng(0).normal(size=(40, 3))
Y = np.repeat(np.arange(8), 5)


def with_value(value):
    changed = X.copy()
    changed[17, 1] = value
    return changed


def plda():
    return ivlab.TwoCovPLDA().fit(X, Y)


def statistics(counts, first_order):
    return ivlab.Statistics(counts, first_order, ivlab.UBM(2).fit(X))


BAD_CALLS = [
    ("NaN", lambda: ivlab.TwoCovPLDA().fit(with_value(np.nan), Y)),
    ("NaN", lambda: plda().llr(X, with_value(1e300))),
    ("NaN", lambda: ivlab.UBM(2).fit(with_value(np.inf))),
    ("NaN", lambda: ivlab.TwoCovPLDA().fit(X, np.where(Y == 1, np.nan, Y))),
    ("NaN", lambda: ivlab.TwoCovPLDA(shrinkage=np.nan).fit(X, Y)),
    ("mixes kinds", lambda: ivlab.TwoCovPLDA().fit(X, ["a", None] * 20)),
    ("0 sample", lambda: plda().llr(X[:0], X)),
    ("Reshape", lambda: plda().llr(X[0], X)),
    ("expecting 3", lambda: plda().llr(X, X[:, :2])),
    ("39 labels", lambda: ivlab.LDA().fit(X, Y[1:])),
    ("two training speakers", lambda: ivlab.TwoCovPLDA().fit(X, np.zeros(40))),
    ("help", lambda: ivlab.TwoCovPLDA().fit(X, np.arange(40))),
    ("help", lambda: ivlab.TwoCovPLDA(shrinkage=2).fit(X, Y)),
    ("help", lambda: ivlab.GPLDA(rank=9).fit(X, Y)),
    ("help", lambda: ivlab.PCA(9).fit(X)),
    ("components", lambda: ivlab.UBM(-1).fit(X)),
    ("too few", lambda: ivlab.UBM(256).fit(X)),
    ("must have 2", lambda: ivlab.TotalVariability(1).fit(statistics(np.ones((5, 3)), np.ones((5, 2, 3))))),
    ("negative", lambda: ivlab.TotalVariability(1).fit(statistics(-np.ones((5, 2)), np.ones((5, 2, 3))))),
    ("no memory", lambda: ivlab.Cosine().fit(X[:, :1]).llr(np.ones((5_000_000, 1)), np.ones((5_000_000, 1)))),
    ("samples, rate", lambda: ivlab.Features().transform([np.zeros(16_000)])),
    ("one channel", lambda: ivlab.Features().transform((np.zeros((16_000, 2)), 16_000))),
    ("recording 0", lambda: ivlab.Features().transform((np.zeros(0), 16_000))),
    ("recording 0", lambda: ivlab.Features().transform((np.full(16_000, np.nan), 16_000))),
    ("rate", lambda: ivlab.Features().transform((np.ones(16_000), 16))),
    ("32768", lambda: ivlab.Features().transform((np.full(16_000, 9000.0), 16_000))),
    ("utterance 1", lambda: ivlab.UBM(2).fit(X).transform([X, X[:0]])),
    ('"iterations":-1', lambda: ivlab.TwoCovPLDA(iterations=-1).fit(X, Y)),
    ("cannot remove", lambda: ivlab.run(set={"systems.cosine": None})),
    ("target", lambda: ivlab.metrics([1.0, 2.0], [0, 0])),
    ("trials", lambda: ivlab.metrics([], [])),
    ("NaN", lambda: ivlab.metrics([1.0, np.nan], [0, 1])),
    ("shape", lambda: ivlab.metrics([1.0, 2.0], [0, 1, 1])),
    ("not a label", lambda: ivlab.metrics([1.0, 2.0], ["ann", "ben"])),
    ("speakers", lambda: ivlab.metrics([1.0, 2.0], [0, 1], speakers=([1], [2]))),
    ("components", lambda: ivlab.run({"extends": "demo", "ubm": {"component": 4}})),
]


@pytest.mark.filterwarnings("ignore:.*is resampled")
@pytest.mark.parametrize(("message", "call"), BAD_CALLS)
def test_bad_input_raises_value_error(message, call, capfd):
    with pytest.raises(ValueError, match=message):
        call()
    assert "panicked" not in capfd.readouterr().err


def test_an_unfitted_estimator_says_so():
    for call in (ivlab.UBM().transform, ivlab.TotalVariability().transform, ivlab.Calibration().decision_function):
        with pytest.raises(NotFittedError):
            call(X)
    for backend in (ivlab.PSDA(), ivlab.ScoreNormalization(ivlab.Cosine())):
        with pytest.raises(NotFittedError):
            backend.llr(X, X)


def test_damaged_files_are_refused(tiny):
    content = bytearray((tiny.folder / "model.h5").read_bytes())
    content[len(content) // 2] ^= 1
    Path("damaged.h5").write_bytes(content)
    for read in (ivlab.Model.open, ivlab.read_audio):
        with pytest.raises(ValueError, match="damaged.h5"):
            read("damaged.h5")
        with pytest.raises(FileNotFoundError, match="absent.wav"):
            read("absent.wav")
    pickled = bytearray(pickle.dumps(plda()))
    pickled[pickled.index(b"HDF") + 500] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickled)


def test_frames_in_single_precision_are_not_copied_by_numpy(random):
    frames = random.normal(size=(200_000, 10)).astype(np.float32)
    tracemalloc.start()
    ivlab.UBM(2).fit(frames).transform(frames)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < frames.nbytes / 10


def test_ctrl_c_stops_a_training_and_other_threads_run(random):
    frames = random.normal(size=(500_000, 40)).astype(np.float32)
    # The timer's thread needs the GIL. Unless it is stopped, this training takes many minutes.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    ubm = ivlab.UBM(2048, iterations=1000)
    with pytest.raises(KeyboardInterrupt):
        ubm.fit(frames)
    assert not hasattr(ubm, "means_")


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT to a process")
def test_ctrl_c_stops_a_recipe_within_a_stage(tiny, cache):
    script = (
        "import sys, ivlab\n"
        "slow = {'ubm.components': 512, 'ubm.iterations': 1000, 'features.deltas': 2}\n"
        "ivlab.run(sys.argv[1], cache=sys.argv[2], set=slow)"
    )
    arguments = [sys.executable, "-c", script, tiny.folder / "recipe.toml", cache]
    before = set(cache.rglob("*.h5"))
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while not any("ubm" in str(file) for file in set(cache.glob("*/*/*.h5")) - before):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        printed = process.communicate()[1]
    assert "KeyboardInterrupt" in printed
    assert "ubm train: failed" in printed
    assert not Path("ivlab-out/results.json").exists()


def eer_of_four_trials(_):
    return ivlab.metrics([1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1]).eer


@pytest.mark.skipif(os.name != "posix", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_raises_and_a_spawned_one_works():
    assert eer_of_four_trials(0) == 0.25
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.map_async(eer_of_four_trials, [0]).get(timeout=120)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map_async(eer_of_four_trials, [0]).get(timeout=120) == [0.25]
