"""Running a recipe, and what it found."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from _ivlab import native
from ivlab._convert import Doubles, FilePath, to_json
from ivlab._corpus import Embeddings, Trials, score_trials, trials_from
from ivlab._metrics import Metrics, metrics, metrics_from
from ivlab._model import Model
from ivlab._scorer import Scorer

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "targets", "nontargets")
_DIARIZATION_FIGURES = ("der", "missed", "false_alarm", "confusion", "jer", "count_accuracy")


class RunError(RuntimeError):
    """A variant failed, or a figure is outside the recipe's `[expect]`. `results` has all that was measured."""

    results: Results


def run(
    recipe: FilePath | Mapping[str, Any] = "demo",
    data: FilePath | None = None,
    out: FilePath = "ivlab-out",
    cache: FilePath | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    allow_commands: bool = False,
    quiet: bool = False,
) -> Results:
    """Train and test a recipe, as `ivlab eval` does.

    Args:
        recipe: The name of a built-in, a TOML file, or a dict with the same keys, such as `"extends"`.
        data: The corpus, a folder with train/ and test/. The demo needs none.
        out: Where the results, the scores, the model and the report go.
        cache: Where finished stages are kept. As for the command, the default is `$IVLAB_CACHE` or .ivlab-cache.
        set: Changes to the recipe, such as `{"ivector.dim": 400}`.
        allow_commands: Whether the shell commands in a wav.scp may run.
        quiet: Whether to print no progress and no warnings. The results have the warnings anyway.
    """
    name, table = ("recipe", to_json(recipe)) if isinstance(recipe, Mapping) else (os.fspath(recipe), None)
    data = None if data is None else os.path.abspath(data)
    cache = os.path.abspath(cache or os.environ.get("IVLAB_CACHE") or native.DEFAULT_CACHE)
    if any(value is None for value in (set or {}).values()):
        raise ValueError('`set` cannot remove a key\n  help: give it a value, such as "systems.NAME.enabled": False')
    experiment = native.Experiment(name, table, to_json(set or {}), data, cache, allow_commands, quiet)
    summary, folder = experiment.run(out)
    options = {"data": data, "cache": cache, "allow_commands": allow_commands, "quiet": quiet}
    results = Results(json.loads(summary), folder.absolute(), options)
    if failures := results._summary["failures"]:
        error = RunError("\n".join(failures))
        error.results = results
        raise error
    return results


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


class Results:
    """What `run` found. Printed, it is the command's table.

    Where a method takes `system` or `trials`, the default is the primary system and the first list.

    Attributes:
        folder: The output folder.
        report: Its report.html.
        recipe: The recipe as a dict, with every value resolved.
        json: The contents of results.json.
        warnings: What the run warned of.
    """

    def __init__(self, summary: dict[str, Any], folder: Path, options: dict[str, Any]) -> None:
        self._summary = summary
        self._options = options
        self._written = _identity(folder / "results.json")
        self.folder = folder
        self.report = folder / "report.html"
        self.recipe: dict[str, Any] = copy.deepcopy(summary["recipe"])
        self.json: dict[str, Any] = summary["results"]
        self.warnings: list[str] = self.json["warnings"]

    def __repr__(self) -> str:
        return self._summary["table"]

    def to_dataframe(self, task: str | None = None) -> pd.DataFrame:
        """A row for each variant, system and trial list, with a column for each key that a variant changes.

        `task` is `"verification"` or `"diarization"`. The default is the first of these that has figures.
        """
        import pandas as pd

        tables = {"verification": self._verification_rows(), "diarization": self._diarization_rows()}
        if task is not None and task not in tables:
            raise ValueError(f"there is no table of {task!r}\n  help: name one of {list(tables)}")
        rows = tables[task] if task else tables["verification"] or tables["diarization"]
        changes = {variant["name"]: variant["changes"] for variant in self.json["variants"]}
        return pd.DataFrame([row | changes[row["variant"]] for row in rows])

    def _verification_rows(self) -> list[dict[str, Any]]:
        rows = []
        for entry in self._summary["systems"]:
            figures = metrics_from(entry)
            row = {"variant": entry["variant"], "system": entry["name"], "trials": entry["trials"]}
            row |= {name: getattr(figures, name) for name in _FIGURES}
            row["eer_low"], row["eer_high"] = figures.eer_interval or (np.nan, np.nan)
            row["calibrated"] = entry["calibrated"]
            if figures.difference:
                row["eer_difference"] = figures.difference.eer.value
                row["significant"] = figures.difference.eer.significant
            rows.append(row)
        return rows

    def _diarization_rows(self) -> list[dict[str, Any]]:
        rows = []
        for entry in self.json.get("diarization", []):
            row = {"variant": entry["variant"], "system": entry["name"]}
            row |= {name: entry[name] for name in _DIARIZATION_FIGURES}
            row["der_low"], row["der_high"] = entry["der_interval"] or (np.nan, np.nan)
            if difference := entry["der_difference"]:
                row["der_difference"] = difference["value"]
                row["significant"] = difference["real"]
            rows.append(row)
        return rows

    def metrics(self, system: str | None = None, *, trials: str | None = None, variant: str = "base") -> Metrics:
        """One system's figures. Their `difference` is from the primary system, or from the base variant."""
        return metrics_from(self._find(self._summary["systems"], "name", system, trials, variant))

    def scores(self, system: str | None = None, *, trials: str | None = None, variant: str = "base") -> Doubles:
        """One system's score of each trial, in the order of `Results.trials`."""
        entry = self._find(self._summary["score_files"], "system", system, trials, variant)
        with self._own_file(entry["name"]).open("rb") as lines:
            return np.fromiter((float(line.rpartition(b" ")[2]) for line in lines), dtype=np.float64)

    def model(self) -> Model:
        """The primary system."""
        return Model.open(self._own_file("model.h5"))

    def trials(self, name: str | None = None) -> Trials:
        """One of the corpus's trial lists."""
        listings = self._experiment().trial_lists()
        for listing in listings:
            if name in (None, listing["name"]):
                return trials_from(listing)
        names = [listing["name"] for listing in listings]
        raise ValueError(f"there is no such trial list\n  help: the corpus has {names}")

    def embeddings(self, folder: str = "test", system: str | None = None) -> Embeddings:
        """What a system of the base variant is given of `"train"`, `"dev"`, `"enroll"` or `"test"`, from the cache.

        `"train"` includes the recipe's augmented copies. A fusion stands for its first member.
        """
        ids, speakers, vectors = self._experiment().embeddings(system, folder)
        return Embeddings(np.array(ids), np.array(speakers), vectors)

    def compare(
        self, backends: Mapping[str, Scorer], *, system: str | None = None, out: FilePath | None = None
    ) -> Results:
        """Add back ends of your own to the systems of the base variant, with the same paired intervals and report.

        A copy of each is fitted to the training embeddings of `system`, and then scores every trial list as it was
        recorded. It may be a `Pipeline`. The new results go to `out`, by default the subfolder comparison/.
        """
        if not isinstance(backends, Mapping) or any(isinstance(backend, type) for backend in backends.values()):
            raise TypeError('these are not named back ends\n  help: write `compare({"mine": MyBackend()})`')
        out = self.folder / "comparison" if out is None else Path(out)
        recipe = copy.deepcopy(self._summary["recipe"])
        for key in ("sweep", "ablations", "seeds", "expect", "expect_corpus"):
            recipe.pop(key, None)
        recipe["tasks"] = ["verification"]
        recipe["data"].pop("test_conditions", None)
        for name, backend in backends.items():
            if name in recipe["systems"]:
                raise ValueError(f"the recipe has a system `{name}` already\n  help: give yours another name")
            text = self._score_all(copy.deepcopy(backend), system).encode()
            # Named by its content, it can replace no other file.
            path = out.absolute() / "python-scores" / f"{hashlib.sha256(text).hexdigest()[:16]}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            recipe["systems"][name] = {"backend": {"kind": "scores", "test": path}}
        return run(recipe, out=out, **self._options)

    def _experiment(self) -> native.Experiment:
        return native.Experiment("recipe", to_json(self._summary["recipe"]), "{}", **self._options)

    def _score_all(self, backend: Scorer, system: str | None) -> str:
        """The text of a score file for all lists."""
        train = self.embeddings("train", system)
        backend.fit(train.vectors.astype(np.float64), train.speakers)
        listings = self._experiment().trial_lists()
        folders = {"test"} | {listing["enroll_folder"] for listing in listings}
        embeddings = {folder: self.embeddings(folder, system) for folder in folders}
        scores: dict[tuple[str, str], float] = {}
        for listing in listings:
            trials = trials_from(listing)
            of_list = score_trials(backend, trials, embeddings[listing["enroll_folder"]], embeddings["test"])
            if trials.targets is not None:
                # It warns of scores that are the wrong way round.
                metrics(of_list, trials.targets)
            pairs = zip(trials.enroll_ids, trials.test_ids, strict=True)
            scores.update(zip(pairs, of_list.tolist(), strict=True))
        return "".join(f"{enroll} {test} {score!r}\n" for (enroll, test), score in scores.items())

    def _find(
        self, entries: list[dict[str, Any]], key: str, system: str | None, trials: str | None, variant: str
    ) -> dict[str, Any]:
        if trials is None and self._summary["score_files"]:
            trials = self._summary["score_files"][0]["trials"]
        for entry in entries:
            is_system = entry[key] == (system or self.json["primary"])
            if is_system and entry["variant"] == variant and entry["trials"] == trials:
                return entry
        known = [(entry[key], entry["trials"], entry["variant"]) for entry in entries[:20]]
        raise ValueError(
            "the run has no such result, and a list without labels has no metrics\n"
            f"  help: name the system, trials and variant, such as those of {known}"
        )

    def _own_file(self, name: str) -> Path:
        if _identity(self.folder / "results.json") != self._written:
            raise RuntimeError(f"a later run has replaced {self.folder}\n  help: give each run an `out` of its own")
        return self.folder / name
