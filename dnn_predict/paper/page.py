"""The findings as text: a Markdown page, and a summary for the terminal."""

import collections
import re
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from dnn_predict.paper.claims import Finding, Point
from dnn_predict.paper.verdicts import FEWEST_SEEDS, RULE, VERDICTS
from dnn_predict.store.records import error_text

WIDTH = 100


def markdown(findings: Sequence[Finding], pictures: Mapping[Path, str]) -> str:
    """`pictures` lie beside the page, and each has a heading."""
    own = any(finding.published for finding in findings)
    unit = "" if any(map(_is_rmse, findings)) else ", in points"
    headings = ["", "the claim", "we measure", f"difference{unit}", "verdict", *["on the published runs"] * own]
    rows = [headings, ["---"] * len(headings)]
    for finding in findings:
        cells = [[finding.claim.number], _says(finding), _measured(finding), _difference(finding)]
        row = ["<br>".join(map(_escaped, lines)) for lines in cells] + [f"**{finding.verdict}**"]
        rows.append(row + [_published_verdict(finding)] * own)
    parts = ["# The claims", _escaped(_source(findings))]
    if findings:
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        parts += [_tally(findings), table, "## The rule", textwrap.fill(RULE, 120)]
    parts += [f"## {_escaped(title)}\n\n![{_escaped(title)}]({path.name})" for path, title in pictures.items()]
    return "\n\n".join(parts) + "\n"


def for_terminal(findings: Sequence[Finding]) -> str:
    blocks = [textwrap.fill(_source(findings), WIDTH)]
    for finding in findings:
        verdict = finding.verdict.upper()
        if finding.published:
            verdict += f" (on the published runs: {_published_verdict(finding)})"
        unit = "RMSE" if _is_rmse(finding) else "points"
        difference = [f"Difference, in {unit}: {'; '.join(parts)}"] if (parts := _difference(finding)) else []
        lines = [*_says(finding), *_measured(finding), *difference, verdict]
        wrapped = [part for line in lines for part in textwrap.wrap(line, WIDTH - 4)]
        blocks.append(f"{finding.claim.number:4}" + "\n    ".join(wrapped))
    return "\n\n".join(blocks + [textwrap.fill(RULE, WIDTH), _tally(findings)] * bool(findings))


def _source(findings: Sequence[Finding]) -> str:
    if not findings:
        return "These figures bear on none of the claims."
    records = {r.run_id: r for finding in findings for point in finding.points for r in point.records}.values()
    hardware = {f"{r.provenance.get('hardware', '?')} in {r.provenance.get('precision', '?')}" for r in records}
    whose = "your" if any(finding.published for finding in findings) else "the published"
    if not records:
        return f"None of {whose} runs has a test error at a setting that the claims compare."
    return f"From {len(records)} of {whose} runs ({'; '.join(sorted(hardware))})."


def _tally(findings: Sequence[Finding]) -> str:
    numbers = collections.defaultdict(list)
    for finding in findings:
        numbers[finding.verdict].append(finding.claim.number)
    return " ".join(
        f"{verdict.capitalize()}: {', '.join(numbers[verdict])}." for verdict in VERDICTS if numbers[verdict]
    )


def _says(finding: Finding) -> list[str]:
    claim = finding.claim
    return [claim.says, *[f"The paper's values: {claim.paper}"] * bool(claim.paper)]


def _measured(finding: Finding) -> list[str]:
    if not finding.points:
        return ["No runs; dnnp reproduce makes them."]
    changes = finding.shown.panel.changes
    heading = finding.shown.data_mark or finding.points[0].records[0].data_title
    heading += f", with {' '.join(changes)}" * bool(changes)
    heading += ", not on the seeds that the claim fixes" * finding.on_other_seeds
    return [f"{heading}:", _described(finding.subject), f"against {_described(finding.reference)}"]


def _described(point: Point | None) -> str:
    if point is None:
        return "(no runs)"
    errors, learned = point.errors(), point.records[0].metrics["learned_params"]
    mean, low, high = (error_text(of(errors), point.records[0].metric) for of in (statistics.fmean, min, max))
    seeds = f"{len(errors)} seeds, {low} to {high}" if len(errors) > 1 else "1 seed"
    return f"{mean} for {point.label} ({learned:,} learned; {seeds})"


def _is_rmse(finding: Finding) -> bool:
    return any(point.records[0].metric == "rmse" for point in finding.points)


def _difference(finding: Finding) -> list[str]:
    if (judgement := finding.judgement) is None:
        return []
    scale, form = (1, ".4g") if _is_rmse(finding) else (100, ".2f")
    interval = f"no interval, as that takes {FEWEST_SEEDS} seeds a side that differ"
    if judgement.interval:
        interval = "interval " + " to ".join(f"{scale * end:+{form}}" for end in judgement.interval)
        interval += "" if judgement.paired else ", over the seeds alone"
    return [f"{scale * judgement.difference:+{form}}", interval, f"limit {scale * judgement.limit:{form}}"]


def _published_verdict(finding: Finding) -> str:
    published = finding.published
    return published.verdict if published and published.points else "none with this data and these settings"


def _escaped(text: str) -> str:
    """Titles and overrides are the user's, and must not become markup, links or formulas."""
    return re.sub(r"([\\`*_\[\]<>|&$~!#@]|:(?=//)|(?<=www)\.)", r"\\\1", " ".join(text.split()))
