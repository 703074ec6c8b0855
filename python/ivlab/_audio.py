"""Recordings, and their features."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from _ivlab import native
from ivlab._convert import FilePath, Floats, Singles, existing, in_order, matrix, seed_of, to_json

Recording: TypeAlias = FilePath | tuple[ArrayLike, int] | NDArray[Any]
"""A file, `(samples, rate)`, or the frames or embedding that a model of those takes."""

Channel: TypeAlias = int | str | None

_LOUDEST = 100
_FORMS = "give a path, or `(samples, rate)` with the samples of one channel and a rate in hertz"


def read_options(channel: Channel, decoder: str) -> str:
    return to_json({"channel": channel, "decoder": decoder})


def _is_samples_and_rate(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], int | float | np.number)


def _samples(values: ArrayLike) -> Singles:
    samples = np.asarray(values)
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1:
        raise ValueError(f"the samples have the shape {samples.shape}\n  help: {_FORMS}")
    if samples.dtype in (np.int16, np.int32):
        # This is PCM, as `scipy.io.wavfile` gives it.
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.dtype.kind != "f":
        raise ValueError(f"the samples are {samples.dtype}\n  help: give floats whose full scale is ±1, or int16")
    if samples.size and _LOUDEST < max(samples.max(), -samples.min()) < np.inf:
        raise ValueError("the samples go far beyond ±1, which is full scale\n  help: divide 16-bit values by 32768")
    return in_order(samples, np.float32)


def _rate(rate: Any) -> int:
    if not (0 < rate < 2**32 and rate == int(rate)):
        raise ValueError(f"the sample rate is {rate}\n  help: give a whole number of hertz")
    return int(rate)


def one_recording(recording: Any, takes: str) -> FilePath | tuple[Singles, int] | Floats:
    if isinstance(recording, str | os.PathLike):
        return existing(recording)
    if _is_samples_and_rate(recording):
        samples, rate = recording
        return _samples(samples), _rate(rate)
    if takes == "audio":
        raise ValueError(f"a {type(recording).__name__} is not a recording\n  help: {_FORMS}")
    return matrix(np.atleast_2d(recording), "recording")


def _depth(values: Any) -> int | None:
    """The number of axes of an array of numbers, or of lists that end in numbers."""
    if isinstance(values, list | tuple) and values:
        inner = _depth(values[0])
        return None if inner is None else inner + 1
    array = np.asarray(values)
    return array.ndim if array.dtype.kind in "fiu" else None


def some_recordings(recordings: Any, takes: str) -> list[Any]:
    """One recording or several, for a model that `takes` audio, features or embeddings."""
    is_one = isinstance(recordings, str | os.PathLike) or _is_samples_and_rate(recordings)
    if is_one or (takes != "audio" and _depth(recordings) in ((1, 2) if takes == "features" else (1,))):
        recordings = [recordings]
    elif hasattr(recordings, "__array__"):
        recordings = np.asarray(recordings)
    return [one_recording(one, takes) for one in recordings]


def read_audio(
    path: FilePath, *, rate: int | None = None, channel: Channel = None, decoder: str = "built-in"
) -> tuple[Singles, int]:
    """Read an audio file, and return `(samples, rate)`. Full scale is ±1.

    `rate` resamples it. A file with several channels needs `channel`: one of them, counted from 0, or `"mix"`.
    `decoder="ffmpeg"` reads it with your ffmpeg.
    """
    if rate is not None:
        rate = _rate(rate)
    return native.read_audio(existing(path), read_options(channel, decoder), rate)


class Features(BaseEstimator):
    """MFCCs or log-mel energies of the voiced frames, with deltas and normalisation. It learns nothing.

    The parameters are the keys of a recipe's `[features]`, which docs/features.md describes. `vad` is a dict such as
    `{"kind": "adaptive"}`. `channel` and `decoder` are those of `read_audio`. `random_state` decides the dither.
    """

    def __init__(
        self,
        kind: str = "mfcc",
        *,
        sample_rate: int = 16000,
        frame_length_ms: float = 25.0,
        frame_shift_ms: float = 10.0,
        mel_bins: int = 30,
        cepstra: int = 24,
        low_frequency: float = 20.0,
        high_frequency: float = -400.0,
        use_energy: bool = True,
        preemphasis: float = 0.97,
        lifter: float = 22.0,
        window: str = "povey",
        snip_edges: bool = False,
        dither: float = 1.0,
        vad: Mapping[str, Any] | None = None,
        normalize_level: bool = False,
        deltas: int = 2,
        delta_window: int = 3,
        normalization: str = "sliding",
        normalize_variance: bool = False,
        normalization_window: int = 300,
        channel: Channel = None,
        decoder: str = "built-in",
        random_state: int = 1,
    ) -> None:
        self.kind = kind
        self.sample_rate = sample_rate
        self.frame_length_ms = frame_length_ms
        self.frame_shift_ms = frame_shift_ms
        self.mel_bins = mel_bins
        self.cepstra = cepstra
        self.low_frequency = low_frequency
        self.high_frequency = high_frequency
        self.use_energy = use_energy
        self.preemphasis = preemphasis
        self.lifter = lifter
        self.window = window
        self.snip_edges = snip_edges
        self.dither = dither
        self.vad = vad
        self.normalize_level = normalize_level
        self.deltas = deltas
        self.delta_window = delta_window
        self.normalization = normalization
        self.normalize_variance = normalize_variance
        self.normalization_window = normalization_window
        self.channel = channel
        self.decoder = decoder
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def fit(self, X: Iterable[Recording], y: Any = None) -> Features:
        """Do nothing."""
        return self

    def transform(self, X: Iterable[Recording] | Recording) -> list[Singles]:
        """One matrix of frames × D for each recording. A recording is a path or `(samples, rate)`."""
        settings = self.get_params()
        options = read_options(settings.pop("channel"), settings.pop("decoder"))
        seed = seed_of(settings.pop("random_state"))
        return native.features(some_recordings(X, "audio"), options, to_json(settings), seed)

    def fit_transform(self, X: Iterable[Recording] | Recording, y: Any = None) -> list[Singles]:
        """The same as `transform`."""
        return self.transform(X)
