"""Applying a trained model. docs/applying.md says how to read its answers."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from _ivlab import native
from ivlab._audio import Channel, Recording, one_recording, read_options, some_recordings
from ivlab._convert import FilePath, Singles, existing, to_json
from ivlab._diarization import Spans, Turn, time_spans


@dataclass(frozen=True)
class Verification:
    """The evidence that two sides have one speaker.

    `llr` is the natural log of the likelihood ratio. It is evidence only if `calibrated` and `reliable` are both true.
    `reliable` is `None` if the model cannot tell, and `warnings` says why it is false.
    """

    llr: float
    log10_lr: float
    calibrated: bool
    reliable: bool | None
    warnings: list[str]


@dataclass(frozen=True)
class Enrollment:
    """How many recordings were `added`, and how many the speaker now has. A repeated one is not added."""

    added: int
    recordings: int
    reliable: bool | None
    warnings: list[str]


@dataclass(frozen=True)
class Candidate:
    """An enrolled speaker, or `None` for nobody enrolled, with the posterior probability."""

    speaker: str | None
    llr: float
    probability: float


@dataclass(frozen=True)
class Identification:
    """The most probable `speaker`, which is `None` for nobody enrolled, and the `ranking` of all."""

    speaker: str | None
    ranking: list[Candidate]
    calibrated: bool
    reliable: bool | None
    warnings: list[str]


class Model:
    """A trained system, from a recording to a score. `Model.open` reads one.

    A recording is a path or `(samples, rate)`, where floats have a full scale of ±1. A model that was trained on
    features or embeddings takes those instead, as files or arrays. Embeddings may be the rows of a matrix. `channel` and `decoder`
    are those of `read_audio`.

    Attributes:
        name: The system's name in its recipe.
        calibrated: Whether its scores are likelihood ratios.
        input: What it takes: `"audio"`, `"features"` or `"embeddings"`.
        sample_rate: The rate to which it resamples audio, or `None` if it takes no audio.
    """

    def __init__(self, model: native.Model) -> None:
        if not isinstance(model, native.Model):
            raise TypeError("a model is read from a file\n  help: write `Model.open(path)`")
        self._model = model
        self.name, self.calibrated, self.sample_rate, self.input = model.describe()

    def __repr__(self) -> str:
        return f"<ivlab.Model {self.name!r}>"

    @classmethod
    def open(cls, path: FilePath) -> Model:
        """Read a model.h5."""
        return cls(native.Model.open(existing(path)))

    @classmethod
    def from_vbx(cls, folder: FilePath) -> Model:
        """A model of embeddings, from VBx's `plda` and `transform.h5`."""
        return cls(native.Model.from_vbx(existing(folder)))

    def export_vbx(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Write its transforms and its PLDA as VBx's `transform.h5` and `plda`."""
        self._model.export_vbx(folder, overwrite)

    def verify(
        self,
        known: Recording | Iterable[Recording],
        questioned: Recording,
        *,
        spans: Spans | None = None,
        channel: Channel = None,
        decoder: str = "built-in",
    ) -> Verification:
        """Compare a recording with one known recording, or with a list of one speaker's.

        `spans` are the only parts of the questioned recording to use, such as one speaker's turns from `diarize`.
        """
        times = None if spans is None else time_spans(spans, "spans")
        answer = self._model.verify(self._some(known), self._one(questioned), times, read_options(channel, decoder))
        return Verification(**json.loads(answer))

    def enroll(
        self,
        speakers: FilePath,
        name: str,
        recordings: Recording | Iterable[Recording],
        *,
        channel: Channel = None,
        decoder: str = "built-in",
    ) -> Enrollment:
        """Add recordings of `name` to the speaker file `speakers`, which is made if it does not exist."""
        answer = self._model.enroll(speakers, name, self._some(recordings), read_options(channel, decoder))
        return Enrollment(**json.loads(answer))

    def identify(
        self,
        speakers: FilePath,
        recording: Recording,
        *,
        prior: float = 0.5,
        channel: Channel = None,
        decoder: str = "built-in",
    ) -> Identification:
        """Rank the speakers of a speaker file. `prior` is the probability that it is any of them."""
        options = read_options(channel, decoder)
        answer = json.loads(self._model.identify(existing(speakers), self._one(recording), prior, options))
        answer["ranking"] = [Candidate(**candidate) for candidate in answer["ranking"]]
        return Identification(**answer)

    def diarize(
        self,
        recording: Recording,
        spans: Spans | None = None,
        *,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        speakers: FilePath | None = None,
        fa: float | None = None,
        fb: float | None = None,
        loop_probability: float | None = None,
        channel: Channel = None,
        decoder: str = "built-in",
    ) -> list[Turn]:
        """Find who spoke when. Each moment has at most one speaker: overlapped speech is not detected.

        Args:
            recording: Audio or, for a model of embeddings, a matrix with a row for each window.
            spans: Starts and ends in seconds. For audio they are the regions of speech, in place of the model's VAD.
                For embeddings they are the windows' times, and are required.
            num_speakers: The number of speakers, if it is known. `min_speakers` and `max_speakers` only bound it.
            speakers: A speaker file, whose names are given to the speakers that they fit.
            fa: With `fb` and `loop_probability`, the settings of VBx. The defaults are the model's.
        """
        if num_speakers is not None:
            if min_speakers is not None or max_speakers is not None:
                raise ValueError("the number of speakers is given and bounded\n  help: leave out one of the two")
            min_speakers = max_speakers = num_speakers
        counts = {"min_speakers": min_speakers, "max_speakers": max_speakers}
        settings = to_json(counts | {"fa": fa, "fb": fb, "loop_probability": loop_probability})
        times = None if spans is None else time_spans(spans, "spans")
        enrolled = None if speakers is None else existing(speakers)
        turns = self._model.diarize(self._one(recording), times, enrolled, settings, read_options(channel, decoder))
        return [Turn(*turn) for turn in turns]

    def embed(
        self,
        recordings: Recording | Iterable[Recording],
        *,
        transformed: bool = False,
        channel: Channel = None,
        decoder: str = "built-in",
    ) -> Singles:
        """Each recording's embedding as a row: as extracted, or as the back end takes it. A fusion gives its first."""
        return self._model.embed(self._some(recordings), read_options(channel, decoder), transformed)

    def _one(self, recording: Recording) -> Any:
        return one_recording(recording, self.input)

    def _some(self, recordings: Recording | Iterable[Recording]) -> list[Any]:
        return some_recordings(recordings, self.input)
