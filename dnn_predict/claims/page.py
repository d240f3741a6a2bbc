"""The findings as text: a Markdown page, and a summary for the terminal."""

import re
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from dnn_predict.claims.findings import Finding, Point
from dnn_predict.claims.rule import RULE

WIDTH = 100


def markdown(findings: Sequence[Finding], pictures: Mapping[str, Path]) -> str:
    """`pictures` are by heading, and lie beside the page."""
    own = _are_own(findings)
    headings = ["", "the claim", "we measure", "difference, in points", "verdict", *["on the published runs"] * own]
    rows = [headings, ["---"] * len(headings)]
    for finding in findings:
        cells = [[finding.claim.number], _says(finding), _measured(finding), _difference(finding)]
        row = ["<br>".join(map(_escaped, lines)) for lines in cells] + [f"**{finding.verdict}**"]
        rows.append(row + [_published_verdict(finding)] * own)
    parts = ["# The paper's claims", _escaped(_source(findings))]
    if findings:
        parts += ["\n".join(f"| {' | '.join(row)} |" for row in rows), "## The rule", textwrap.fill(RULE, 120)]
    parts += [f"## {_escaped(title)}\n\n![{_escaped(title)}]({path.name})" for title, path in pictures.items()]
    return "\n\n".join(parts) + "\n"


def for_terminal(findings: Sequence[Finding]) -> str:
    blocks = [textwrap.fill(_source(findings), WIDTH)]
    for finding in findings:
        verdict = finding.verdict.upper()
        if finding.published:
            verdict += f" (on the published runs: {_published_verdict(finding)})"
        lines = [*_says(finding), *_measured(finding), "; ".join(_difference(finding)), verdict]
        wrapped = [part for line in lines for part in textwrap.wrap(line, WIDTH - 4)]
        blocks.append(f"{finding.claim.number:4}" + "\n    ".join(wrapped))
    return "\n\n".join(blocks + [textwrap.fill(RULE, WIDTH)] * bool(findings))


def _are_own(findings: Sequence[Finding]) -> bool:
    return any(finding.published for finding in findings)


def _source(findings: Sequence[Finding]) -> str:
    if not findings:
        return "These figures bear on none of the claims."
    records = {r.run_id: r for finding in findings for point in finding.points for r in point.records}.values()
    hardware = {f"{r.provenance.get('hardware', '?')} in {r.provenance.get('precision', '?')}" for r in records}
    whose = "your" if _are_own(findings) else "the published"
    return f"From {len(records)} of {whose} runs" + f" ({'; '.join(sorted(hardware))})" * bool(records) + "."


def _says(finding: Finding) -> list[str]:
    claim = finding.claim
    return [claim.says, *[f"The paper's values: {claim.paper}"] * bool(claim.paper)]


def _measured(finding: Finding) -> list[str]:
    if not finding.points:
        return ["No runs."]
    data = " ".join([finding.points[0].records[0].data_title, *finding.changes])
    return [f"{data}.", _described(finding.subject), f"against {_described(finding.reference)}"]


def _described(point: Point | None) -> str:
    if point is None:
        return "(no runs)"
    errors, learned = point.errors(), point.records[0].metrics["learned_params"]
    seeds = f"{len(errors)} seeds, {min(errors):.2%} to {max(errors):.2%}" if len(errors) > 1 else "1 seed"
    return f"{statistics.fmean(errors):.2%} for {point.label} ({learned:,} learned; {seeds})"


def _difference(finding: Finding) -> list[str]:
    if (judgement := finding.judgement) is None:
        return []
    interval = "no interval"
    if judgement.interval:
        interval = "interval " + " to ".join(f"{100 * end:+.2f}" for end in judgement.interval)
    return [f"{100 * judgement.difference:+.2f}", interval, f"limit {100 * judgement.limit:.2f}"]


def _published_verdict(finding: Finding) -> str:
    return finding.published.verdict if finding.published and finding.published.points else "none like these"


def _escaped(text: str) -> str:
    """Titles and overrides are the user's, and must not become markup, links or formulas."""
    return re.sub(r"([\\`*_\[\]<>|&$~!#@]|:(?=//)|(?<=www)\.)", r"\\\1", " ".join(text.split()))
