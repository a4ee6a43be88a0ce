"""An experiment's results as Markdown and JSON."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from gmie_core.protocol.experiment import BASELINES, Results
from gmie_core.protocol.metrics import Estimate
from gmie_core.protocol.published import NETWORKS, PUBLISHED
from gmie_core.protocol.variants import ABLATION, OURS, PLAIN, UNAIDED

COMPARED = [OURS, PLAIN, *BASELINES]
MEASURES = {
    "accuracy": "Final",
    "base": "Base",
    "new": "New",
    "harmonic": "Harmonic mean",
    "recall": "Recall",
}


@dataclass(frozen=True)
class Setup:
    """What was run. `classes` is in the order of teaching, and of the confusion matrices."""

    dataset: str
    backbone: dict[str, Any]
    classes: list[str]
    session_classes: list[int]
    session_images: list[int]
    listed_shots: bool
    scored_images: int
    held_out: bool
    seeds: int
    names: bool
    crops: bool
    brief: bool
    #: Of a backbone from `train-base`: its `recipe`, and the record of each of its `epochs`.
    training: dict[str, Any] | None


def headline(results: Results) -> list[str]:
    """The methods to show first: gmie and its rivals, or all there are if those were not run."""
    return COMPARED if results.summaries.keys() >= set(COMPARED) else list(results.summaries)


def write_report(folder: Path, setup: Setup, results: Results) -> None:
    ours = results.summaries[OURS]
    methods = {
        name: {
            "final": {measure: asdict(summary.final(measure)) for measure in MEASURES},
            "avg": asdict(summary.average),
            "kr": asdict(summary.retention),
            "delta_final": asdict(ours.lead_over(summary)),
            "settings": asdict(ABLATION[name].settings) if name in ABLATION else None,
            "runs": [[asdict(scores) for scores in run] for run in summary.runs],
        }
        for name, summary in results.summaries.items()
    }
    report = {
        "setup": asdict(setup),
        "methods": methods,
        "shots": {
            name: {count: asdict(scores) for count, scores in curve.items()}
            for name, curve in results.shots.items()
        },
        "confusion": {name: counts.tolist() for name, counts in results.confusions.items()},
        "published": PUBLISHED.get(setup.dataset, {}),
    }
    without_nan = json.loads(json.dumps(report), parse_constant=lambda _: None)
    (folder / "report.json").write_text(json.dumps(without_nan, ensure_ascii=False), encoding="utf-8")
    (folder / "report.md").write_text("\n\n".join(_markdown(setup, results)) + "\n", encoding="utf-8")


def _markdown(setup: Setup, results: Results) -> Iterable[str]:
    sessions = [str(number + 1) for number in range(len(setup.session_classes))]
    yield f"# FSCIL on {setup.dataset}"
    yield _table(
        [
            ["Setup", ""],
            ["Backbone", _escape(setup.backbone["name"])],
            ["Runtime", f"{setup.backbone['runtime']}, {setup.backbone['dimension']} dimensions"],
            ["Base session", f"{setup.session_classes[0]} classes, {setup.session_images[0]:,} images"],
            [
                "Later sessions",
                f"{len(sessions) - 1}, with {sum(setup.session_classes[1:])} classes and "
                f"{sum(setup.session_images[1:]):,} {'listed' if setup.listed_shots else 'seeded'} shots",
            ],
            [
                "Scored on",
                f"{setup.scored_images:,} {'held-out training' if setup.held_out else 'test'} images",
            ],
            ["Class names", "used" if setup.names else "not used"],
            ["Crops of the shots", "used" if setup.crops else "not used"],
            ["Seeds", str(setup.seeds)],
        ]
    )
    yield (
        "All figures are in %, as the mean ± standard deviation over seeds. Every method gets the same "
        "embeddings, and classifies every image among all classes taught so far. "
        "Only gmie uses crops and names."
    )
    yield "## After the last session"
    finals = [
        [name, *(_cell(results.summaries[name].final(m)) for m in MEASURES)] for name in headline(results)
    ]
    yield _table([["Method", *MEASURES.values()], *finals])
    yield "Recall is the mean of the classes' recalls."

    yield "## Ablation"
    yield _session_table(results, [name for name in ABLATION if name in results.summaries], sessions)
    yield f"KR is the last accuracy over the first. ΔFinal is {OURS}'s last accuracy minus the row's."
    yield (
        "The closed form is not optimised, the baseline is optimised with cross-entropy alone, and a row "
        "without a suffix has both GML and GIP. The other rows change one thing in that. "
        "The plain session is the paper's: SGD on the new shots alone. All rows share one backbone, "
        "whatever its own training used."
    )
    if not setup.brief:
        yield from _comparisons(results, sessions)
    elif baselines := [name for name in BASELINES if name in results.summaries]:
        yield "## Accuracy in each session"
        yield _session_table(results, [OURS, *baselines], sessions)

    if published := PUBLISHED.get(setup.dataset):
        yield "## Published figures"
        rows = [
            [name, *(f"{value:.2f}" for value in [*curve, 100 * curve[-1] / curve[0], fmean(curve)])]
            for name, curve in published.items()
        ]
        yield _table([["Method", *map(str, range(1, len(published["Paper"]) + 1)), "KR", "Avg"], *rows])
        yield (
            f"Copied from the GMIE-FSCIL paper, which uses {NETWORKS[setup.dataset]}, the field's shots "
            "and all images. They compare with this run only if it does too: a backbone pretrained on other "
            "data has an advantage, and may have seen the new classes."
        )


def _comparisons(results: Results, sessions: Sequence[str]) -> Iterable[str]:
    yield "## Accuracy in each session"
    yield _session_table(results, COMPARED, sessions)
    yield "Light and heavy name the regression's L2 penalty."
    yield "![Accuracy in each session](accuracy.png)"

    if len(sessions) > 1:
        yield "## New classes in each session"
        curves = {name: results.summaries[name].curve("new")[1:] for name in [*COMPARED, UNAIDED]}
        yield _table(
            [["Method", *sessions[1:]], *([name, *map(_cell, curve)] for name, curve in curves.items())]
        )
        yield "![Accuracy on the new classes](new-classes.png)"

        yield "## Final accuracy by number of shots (first seed)"
        shots = [
            [name, *(f"{s.accuracy:.2f}" for s in curve.values())] for name, curve in results.shots.items()
        ]
        yield _table([["Method", *map(str, results.shots[OURS])], *shots])
        yield "![Final accuracy by number of shots](shots.png)"

    yield "## Confusion and attention (first seed)"
    yield "![Confusion matrices](confusion.png)"
    yield "![Attention maps](attention.png)"


def _session_table(results: Results, names: Sequence[str], sessions: Sequence[str]) -> str:
    rows = [["Method", *sessions, "KR", "ΔFinal", "Avg"]]
    for name in names:
        summary = results.summaries[name]
        *earlier, last = summary.curve("accuracy")
        lead = "" if name == OURS else _cell(results.summaries[OURS].lead_over(summary), "+")
        cells = [*(f"{estimate.mean:.2f}" for estimate in earlier), _cell(last)]
        rows.append([name, *cells, _cell(summary.retention), lead, _cell(summary.average)])
    return _table(rows)


def _cell(estimate: Estimate, sign: str = "") -> str:
    if math.isnan(estimate.mean):
        return "n/a"
    return f"{estimate.mean:{sign}.2f}" + (f" ± {estimate.spread:.2f}" if estimate.spread else "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", " ".join(text.split()))
