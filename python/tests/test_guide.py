"""The code of the guide and of the README runs, and gives what their text says."""

import re
from pathlib import Path

import matplotlib


def run_code_of(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL):
        exec(compile(block, str(page), "exec"), names)  # noqa: S102
    return names


def test_the_guide_and_the_readme(repository, monkeypatch):
    matplotlib.use("svg")
    names = run_code_of(repository / "docs/python.md")
    assert 0 < names["figures"].eer < names["results"].metrics().eer
    assert names["extractor"].T_.shape == (64 * 40, 50)
    assert "false alarms" in Path("det.svg").read_text(encoding="utf-8")
    assert names["comparison"].metrics("mahalanobis").eer < 0.3
    assert names["comparison"].metrics("mahalanobis").difference.eer.interval is not None
    assert names["answer"].llr > 0

    monkeypatch.setenv("IVLAB_CACHE", "cache")
    names = run_code_of(repository / "README.md")
    assert names["scores"][names["labels"]].mean() > names["scores"][~names["labels"]].mean()
    assert Path("ivlab-out/comparison/scores/mine.txt").is_file()
