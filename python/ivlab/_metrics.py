"""Error rates and costs, with their intervals. docs/metrics.md defines them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _ivlab import native
from ivlab._convert import Doubles, distinct, in_order, to_json
from ivlab._labels import targets_of

Interval: TypeAlias = tuple[float, float] | None


@dataclass(frozen=True)
class Cost:
    """The normalised detection costs at one operating point: at the best threshold, and at the Bayes threshold."""

    p_target: float
    c_miss: float
    c_fa: float
    min_dcf: float
    min_dcf_interval: Interval
    act_dcf: float


@dataclass(frozen=True)
class Difference:
    """One system's figure minus another's. It is significant if its paired interval excludes zero."""

    value: float
    interval: Interval
    significant: bool


@dataclass(frozen=True)
class Differences:
    """The differences in each figure. `min_dcf` is at the first operating point."""

    eer: Difference
    min_dcf: Difference
    cllr: Difference


@dataclass(frozen=True, eq=False)
class Curve:
    """The error rates when scores at or above each threshold are accepted. There are about a thousand points.

    A DET plot has `p_miss` against `p_fa`. A Tippett plot has both against `thresholds`.
    """

    thresholds: Doubles
    p_miss: Doubles
    p_fa: Doubles


@dataclass(frozen=True, eq=False)
class Metrics:
    """One system's figures on one list of trials. Rates are fractions.

    `min_dcf` and `act_dcf` are at the first operating point, and `costs` has all of them. The 95% intervals are `None`
    unless the speakers are known. `difference` is from a baseline, if there is one.
    """

    eer: float
    eer_interval: Interval
    min_dcf: float
    min_dcf_interval: Interval
    act_dcf: float
    cllr: float
    cllr_interval: Interval
    min_cllr: float
    targets: int
    nontargets: int
    difference: Differences | None
    costs: tuple[Cost, ...] = field(repr=False)
    curve: Curve = field(repr=False)


def _interval(ends: list[float] | None) -> Interval:
    return None if ends is None else (ends[0], ends[1])


def _difference(entry: dict[str, Any]) -> Difference:
    return Difference(entry["value"], _interval(entry["interval"]), entry["real"])


def metrics_from(entry: dict[str, Any]) -> Metrics:
    """From a system's entry of results.json, with its curve."""
    costs = []
    for best, actual in zip(entry["min_dcf"], entry["act_dcf"], strict=True):
        interval = _interval(best.get("interval"))
        costs.append(Cost(best["p_target"], best["c_miss"], best["c_fa"], best["value"], interval, actual["value"]))
    difference = None
    if of := entry["difference"]:
        difference = Differences(_difference(of["eer"]), _difference(of["min_dcf"][0]), _difference(of["cllr"]))
    return Metrics(
        eer=entry["eer"],
        eer_interval=_interval(entry["eer_interval"]),
        min_dcf=costs[0].min_dcf,
        min_dcf_interval=costs[0].min_dcf_interval,
        act_dcf=costs[0].act_dcf,
        cllr=entry["cllr"],
        cllr_interval=_interval(entry["cllr_interval"]),
        min_cllr=entry["min_cllr"],
        targets=entry["targets"],
        nontargets=entry["nontargets"],
        difference=difference,
        costs=tuple(costs),
        curve=Curve(*np.array(entry["tradeoff"], dtype=np.float64).T),
    )


def _flat_scores(scores: ArrayLike, name: str, shape: tuple[int, ...]) -> Doubles:
    array = np.asarray(scores)
    if array.shape != shape:
        raise ValueError(f"`{name}` has the shape {array.shape}, and `labels` {shape}\n  help: give each score a label")
    return in_order(array.ravel(), np.float64)


def _speaker_pairs(speakers: tuple[ArrayLike, ArrayLike], shape: tuple[int, ...]) -> NDArray[np.uint32]:
    sides = [np.ravel(side) for side in speakers]
    lengths = tuple(len(side) for side in sides)
    if len(sides) != 2 or lengths not in (shape, (math.prod(shape),) * 2):
        raise ValueError(
            "`speakers` does not fit the scores\n  help: give `(enroll_speakers, test_speakers)`, "
            "with a speaker for each trial, or for each row and each column"
        )
    _, numbers = distinct(np.concatenate(sides), "speakers")
    enroll, test = np.split(numbers.astype(np.uint32), [lengths[0]])
    if lengths == shape:
        enroll, test = np.meshgrid(enroll, test, indexing="ij")
    return np.stack([enroll.ravel(), test.ravel()], axis=1)


def metrics(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    speakers: tuple[ArrayLike, ArrayLike] | None = None,
    baseline: ArrayLike | None = None,
    operating_points: Sequence[Any] | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Metrics:
    """Measure scores, which are higher for targets.

    Args:
        scores: A list or a matrix.
        labels: Of the same shape. `True`, 1 or `"target"` marks a target, and `False`, 0, -1 or `"nontarget"` the rest.
        speakers: `(enroll_speakers, test_speakers)`, for each trial, or for the rows and the columns of a matrix.
            The figures then have intervals, from resamples of the speakers.
        baseline: Another system's scores of the same trials, for a paired comparison.
        operating_points: Priors, or names such as `"sre08"`. The default is 0.01 and 0.001.
        resamples: The default is 1000.
        seed: Of the resamples.
    """
    shape = np.shape(labels)
    settings = to_json({"operating_points": operating_points, "resamples": resamples, "seed": seed})
    pairs = None if speakers is None else _speaker_pairs(speakers, shape)
    others = None if baseline is None else _flat_scores(baseline, "baseline", shape)
    figures = native.measure(_flat_scores(scores, "scores", shape), targets_of(labels), pairs, others, settings)
    return metrics_from(json.loads(figures))
