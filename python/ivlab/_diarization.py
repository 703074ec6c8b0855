"""Who spoke when: turns, their files and their error rates. docs/diarization.md is the guide."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from _ivlab import native
from ivlab._convert import FilePath, existing


class Turn(NamedTuple):
    """A time in which one speaker talks, in seconds."""

    start: float
    end: float
    speaker: str


Spans: TypeAlias = Iterable[Iterable[Any]]
"""Pairs of a start and an end in seconds, or turns."""

Turns: TypeAlias = Iterable[tuple[float, float, Any]]

Recordings: TypeAlias = FilePath | Mapping[str, Turns] | Turns
"""An RTTM file or a folder of them, turns by their recordings' ids, or the turns of one recording."""

# The id of a recording that is given without one.
_UNNAMED = "recording"


@dataclass(frozen=True)
class DiarizationErrors:
    """`der` is the sum of `missed`, `false_alarm` and `confusion`, which are fractions of `speech_seconds`.

    `jer` is the Jaccard error rate. `recordings` has the same figures for each recording.
    """

    der: float
    missed: float
    false_alarm: float
    confusion: float
    jer: float
    speech_seconds: float
    reference_speakers: int
    hypothesis_speakers: int
    recordings: dict[str, DiarizationErrors] = field(default_factory=dict, repr=False)


def time_spans(spans: Spans, name: str) -> list[tuple[float, float]]:
    try:
        return [(float(start), float(end)) for start, end, *_ in spans]
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` is not a list of spans\n  help: give `(start, end)` in seconds for each") from error


def _tuples(turns: Turns) -> list[tuple[float, float, str]]:
    try:
        return [(float(start), float(end), str(speaker)) for start, end, speaker in turns]
    except (TypeError, ValueError) as error:
        raise ValueError("these are not turns\n  help: give `(start, end, speaker)` for each, in seconds") from error


def _by_recording(recordings: Recordings, unnamed: str = _UNNAMED) -> dict[str, list[tuple[float, float, str]]]:
    if isinstance(recordings, str | os.PathLike):
        return native.read_rttm(existing(recordings))
    if isinstance(recordings, Mapping):
        return {str(name): _tuples(turns) for name, turns in recordings.items()}
    return {unnamed: _tuples(recordings)}


def read_rttm(path: FilePath) -> dict[str, list[Turn]]:
    """The turns of each recording in an RTTM file, or in a folder of them."""
    return {name: [Turn(*turn) for turn in turns] for name, turns in native.read_rttm(existing(path)).items()}


def write_rttm(path: FilePath, recordings: Mapping[str, Turns] | Turns) -> None:
    """Write turns by their recordings' ids. One list of turns has the file's name, less its extension, as its id."""
    native.write_rttm(path, _by_recording(recordings, os.path.splitext(os.path.basename(path))[0]))


def draw_timeline(path: FilePath, recordings: Recordings) -> None:
    """Draw who spoke when, as an .svg or a .pdf."""
    native.draw_timeline(path, _by_recording(recordings))


def der(
    reference: Recordings,
    hypothesis: Recordings,
    *,
    collar: float = 0.0,
    skip_overlap: bool = False,
    uem: FilePath | Mapping[str, Spans] | Spans | None = None,
) -> DiarizationErrors:
    """The diarization error rate, as `ivlab der` gives it.

    Args:
        reference: An RTTM file, turns by their recordings' ids, or the turns of one recording.
        hypothesis: The same for the system. One list of turns belongs to the reference's only recording.
        collar: The seconds that are left out on each side of the start and the end of a reference turn.
            pyannote.metrics counts both sides, so its `collar` is twice this one.
        skip_overlap: Whether to leave out the time in which the reference has several speakers.
        uem: The only time that is scored: a UEM file, spans by their recordings' ids, or those of one recording.
    """
    expected = _by_recording(reference)
    only = next(iter(expected)) if len(expected) == 1 else _UNNAMED
    found = _by_recording(hypothesis, only)
    if isinstance(uem, str | os.PathLike):
        uem = native.read_uem(existing(uem))
    scored = None
    if isinstance(uem, Mapping):
        scored = {str(name): time_spans(spans, "uem") for name, spans in uem.items()}
    elif uem is not None:
        scored = {only: time_spans(uem, "uem")}

    answer = json.loads(native.der(expected, found, scored, collar, skip_overlap))
    recordings = {}
    for figures in answer.pop("recordings"):
        name = figures.pop("id")
        recordings[name] = DiarizationErrors(**figures)
    return DiarizationErrors(**answer, recordings=recordings)
