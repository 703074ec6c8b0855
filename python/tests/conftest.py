import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ivlab

TINY = {
    "primary": "plda",
    "groups": 2,
    "data": {"synthetic": {"train_speakers": 24, "test_speakers": 8, "sessions": 2, "recordings": 2}},
    "features": {"cepstra": 12, "mel_bins": 20, "deltas": 1},
    "ubm": {"components": 8},
    "ivector": {"dim": 8},
    "metrics": {"resamples": 100},
    "systems": {
        "plda": {"transforms": ["center", "length-norm"], "backend": {"kind": "two-cov"}},
        "cosine": {"backend": {"kind": "cosine"}},
    },
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IVLAB_CACHE", raising=False)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, cache):
    return ivlab.run(TINY, out=tmp_path_factory.mktemp("tiny"), cache=cache, quiet=True)


@pytest.fixture(scope="session")
def files(tiny, cache):
    """The test recordings by their ids."""
    return {path.stem: path for path in sorted(cache.glob("voices/*/audio/test*/*.wav"))}


@pytest.fixture
def command():
    """Runs the real program, and returns its standard output."""
    program = os.environ.get("IVLAB", "ivlab")
    return lambda *arguments: subprocess.check_output([program, *map(str, arguments)], text=True)


@pytest.fixture
def repository():
    return Path(__file__).parents[2]


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def labeled(random):
    """Vectors of 6 values from 60 speakers, with B = diag(1, …, 6) and W = I."""
    speakers = np.repeat(np.arange(60), 8)
    means = random.normal(size=(60, 6)) * np.sqrt(np.arange(1, 7))
    return means[speakers] + random.normal(size=(len(speakers), 6)) + 3, speakers
