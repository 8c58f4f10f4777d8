"""A simulation's report, as one HTML page that needs no other file."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from html import escape
from typing import Any

from fairturn.simulator import tables
from fairturn.simulator.charts import chart
from fairturn.simulator.usage import Usage

_STYLE = """
:root { color-scheme: light dark; --text: #1d273b; --page: #fff; --faint: #59667a; --line: #8884;
  --mean: #2b6cb0; --peak: #bcd7f2; --guarantee: #d9480f }
@media (prefers-color-scheme: dark) { :root { --text: #e3e8ef; --page: #151b26; --faint: #9aa7b9;
  --mean: #5a9fe0; --peak: #29435f; --guarantee: #ffa94d } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page);
  max-width: 1200px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
p { color: var(--faint) }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
td:not(:first-child, :last-child) { white-space: nowrap }
th, td { padding: .3rem .5rem; text-align: right; border-bottom: 1px solid var(--line) }
tr > :first-child { text-align: left }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); gap: 1rem 2rem }
figure { margin: 0; break-inside: avoid }
figcaption { font-weight: 600 }
text { font-size: 13px; fill: var(--faint) }
.grid { stroke: var(--line) }
.mean { fill: var(--mean); background: var(--mean) }
.peak { fill: var(--peak); background: var(--peak) }
.guarantee { fill: none; stroke: var(--guarantee); stroke-width: 2; background: var(--guarantee) }
i { display: inline-block; width: 1.2em; height: .8em; margin: 0 .4em 0 1em }
i:first-child { margin-left: 0 }
i.guarantee { height: 2px; vertical-align: middle }
"""
_KEY = (
    '<p><i class="mean"></i>Mean use<i class="peak"></i>Peak use<i class="guarantee"></i>Guarantee. '
    "Use above the guarantee is borrowed. Each chart has its own scale.</p>"
)


def render(title: str, result: Mapping[str, Any], usage: Usage, origin: float) -> str:
    summary = result["summary"]
    rows = "".join(_row("td", cells) for cells in tables.team_rows(summary))
    span = f"{tables.rough_duration(usage.end)} from {datetime.fromtimestamp(origin, UTC):%F %R} UTC"
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Simulation of {escape(title)}</title><style>{_STYLE}</style></head><body>",
        f"<h1>Simulation of {escape(title)}</h1>",
        f"<p>{summary['jobs']:,} {'job' if summary['jobs'] == 1 else 'jobs'} over {span}. A wait is all of a job's "
        "time in the queue. Lost work is what preempted attempts held, with its share of the team's use.</p>",
        f'<div class="table"><table><thead>{_row("th", tables.HEADINGS)}</thead><tbody>{rows}</tbody></table></div>',
    ]
    if lines := tables.unfinished(result["jobs"]):
        parts += ["<h2>Jobs that did not succeed</h2><ul>", *(f"<li>{escape(line)}</li>" for line in lines), "</ul>"]
    for resource in usage.resources:
        figures = [
            f"<figure><figcaption>{escape(team)}</figcaption>{chart(team, resource, use, usage.end)}</figure>"
            for team, uses in [(tables.ALL_TEAMS, usage.total), *usage.teams.items()]
            if (use := uses.get(resource))
        ]
        if figures:
            parts += [f"<h2>Use of {escape(resource)}</h2>", _KEY, '<div class="charts">', *figures, "</div>"]
    return "\n".join([*parts, "</body></html>\n"])


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
