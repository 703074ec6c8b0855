#!/usr/bin/env python3
"""EER and minDCF as a careful Python user would find them: pandas joins the files by id, scikit-learn sorts.

usage: pandas-metrics.py SCORES TRIALS   (lines of `enroll test score` and of `enroll test target|nontarget`)
needs: pip install pandas scikit-learn
Prints part of the JSON object that `ivlab metrics --json` does.
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

IDS = ["enroll", "test"]


def read(path: str, column: str, dtype: str) -> pd.DataFrame:
    # Categories read in one piece make the fastest join; read in chunks they are several times slower than strings.
    types = {"enroll": "category", "test": "category", column: dtype}
    return pd.read_csv(path, sep=" ", names=list(types), dtype=types, na_filter=False, low_memory=False)


def main(scores: str, trials: str) -> None:
    joined = read(trials, "label", "category").merge(read(scores, "score", "float64"), on=IDS, how="left")
    false_alarms, hits, _ = roc_curve(joined["label"] == "target", joined["score"])
    misses = 1 - hits
    costs = [{"p_target": p, "value": np.min(misses + false_alarms * (1 - p) / p)} for p in (0.01, 0.001)]
    print(json.dumps({"eer": false_alarms[np.argmin(np.abs(misses - false_alarms))], "min_dcf": costs}))


if __name__ == "__main__":
    main(*sys.argv[1:])
