"""An evaluation as JSON, and as a table."""

import json
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from framein_engine.finish.folder import write_whole

from .estimators import ESTIMATORS
from .formulas import NotMeasured
from .measures import Measure
from .pair import FRAMES
from .run import Evaluation, Trial

REPORT, TABLE = "evaluation.json", "evaluation.md"
ALL = "all"


def write_report(evaluation: Evaluation, out: Path) -> str:
    """Returns the table."""
    report = describe(evaluation, out)
    table = as_table(report)
    for name, text in ((REPORT, json.dumps(report, indent=2, ensure_ascii=False)), (TABLE, table)):
        write_whole(out / name, f"{text}\n".encode(errors="backslashreplace"))
    return table


def describe(evaluation: Evaluation, out: Path) -> dict[str, Any]:
    return {
        "version": 1,
        "framein": version("framein"),
        "settings": evaluation.settings.model_dump(mode="json", include={"model", "quality", "steps", "guidance"}),
        "measures": {measure.name: _measure(evaluation, measure) for measure in evaluation.measures},
        "samples": [
            {
                "name": trial.entry.name,
                "kind": trial.kind,
                "take": trial.take.relative_to(out).as_posix(),
                "values": {name: float(result) for name, result in trial.results.items() if not result.ndim},
                "skipped": trial.skipped,
            }
            for trial in evaluation.trials
        ],
        "failed": [{"name": name, "reason": reason} for name, reason in evaluation.failed],
    }


def _measure(evaluation: Evaluation, measure: Measure) -> dict[str, Any]:
    about = {"title": measure.title, "better": measure.better, "paper_estimator": ESTIMATORS[measure.estimator].papers}
    if reason := evaluation.not_run.get(measure.estimator):
        return about | {"not_run": reason}
    groups = {ALL: evaluation.trials} | {kind: [t for t in evaluation.trials if t.kind == kind] for kind in FRAMES}
    figures = {name: _figure(measure, trials) for name, trials in groups.items() if trials}
    return about | {"estimator": evaluation.estimators[measure.estimator].title, "figures": figures}


def _figure(measure: Measure, trials: Sequence[Trial]) -> dict[str, Any]:
    results = [trial.results[measure.name] for trial in trials if measure.name in trial.results]
    try:
        if not results:
            raise NotMeasured(Counter(trial.skipped[measure.name] for trial in trials).most_common(1)[0][0])
        return {"value": measure.of_set(results), "samples": len(results)}
    except NotMeasured as reason:
        return {"value": None, "samples": len(results), "reason": str(reason)}


def as_table(report: dict[str, Any]) -> str:
    """Markdown that also reads well as it is."""
    counts = Counter(sample["kind"] for sample in report["samples"])
    groups = {kind: counts[kind] for kind in FRAMES if counts[kind]}
    groups = {ALL: counts.total(), **groups} if len(groups) > 1 else groups
    rows, notes = [["measure", "better", *(f"{name} ({count})" for name, count in groups.items()), "estimator"]], []
    for measure in report["measures"].values():
        if reason := measure.get("not_run"):
            cells = ["not run"] * len(groups)
        else:
            cells = [_cell(measure["figures"][name], count) for name, count in groups.items()]
            reason = measure["figures"][ALL].get("reason")
        rows.append([measure["title"], measure["better"], *cells, _as_text(measure.get("estimator", ""))])
        notes += [f"- {measure['title']}: {_as_text(reason)}"] if reason else []
    notes += [f"- Left out {_as_text(each['name'])}: {_as_text(each['reason'])}" for each in report["failed"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([*lines, *[""] * bool(notes), *notes])


def _cell(figure: dict[str, Any], count: int) -> str:
    if figure["value"] is None:
        return "none"
    return f"{figure['value']:.4f}" + (f" (of {figure['samples']})" if figure["samples"] < count else "")


def _as_text(words: str) -> str:
    """Names and paths must neither break the table nor become links or tags."""
    return " ".join(words.split()).translate({ord(mark): f"\\{mark}" for mark in "\\|[<*`"})
