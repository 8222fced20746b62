"""Tables in Markdown, a chart in SVG, and the page that holds them."""
from __future__ import annotations

import math
import os
import re
from html import escape
from pathlib import Path

from .section import Measure, Section

RATIO_COLUMNS = ("cpu", "wall", "median", "p99")
# What the chart calls a measure or an engine; "" leaves it out.
CHART_NAMES = {
    "weir": "weir from msgpack", "weir from half the JSON": "", "Flink from half the JSON": "Flink from JSON",
    "rows from JSON: weir": "rows: weir from JSON", "rows from JSON: Lua with cjson": "rows: Lua with cjson",
}


def rounded(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2f}"


def goal(measure: Measure, ratio: float | None) -> str:
    if ratio is None or not (measure.at_least or measure.at_most):
        return ""
    is_met = (measure.at_least or -math.inf) <= ratio <= (measure.at_most or math.inf)
    return (f"≥ {measure.at_least}" if measure.at_least else f"≤ {measure.at_most}") + ("" if is_met else ": missed")


def cells(section: Section, measure: Measure) -> dict[str, str]:
    row = {"measure": measure.name + (": FAILED" if measure.problem else "")}
    row |= {title: rounded(section.figure(measure, column)) for column, title in section.columns.items()}
    ratios = {column: section.ratio(measure, column) for column in section.columns if column in RATIO_COLUMNS}
    row["ratio"] = ", ".join(rounded(ratio) for ratio in ratios.values() if ratio is not None)
    row["to"] = measure.against or ""
    row["goal"] = goal(measure, next(iter(ratios.values()), None))
    return row


def table(section: Section) -> str:
    rows = [cells(section, measure) for measure in section.measures]
    widths = {title: max(len(title), 3, *(len(row[title]) for row in rows))
              for title in rows[0] if any(row[title] for row in rows)}
    numeric = {"ratio", *section.columns.values()}

    def line(row: dict[str, str]) -> str:
        padded = ((str.rjust if title in numeric else str.ljust)(row[title], width) for title, width in widths.items())
        return "| " + " | ".join(padded) + " |\n"

    rule = {title: "-" * (width - 1) + (":" if title in numeric else "-") for title, width in widths.items()}
    return f"### {section.title}\n\n{section.note}\n\n" + "".join(map(line, [{t: t for t in widths}, rule, *rows]))


def chart_groups(sections: list[Section]) -> dict[str, dict[str, float]]:
    """CPU time by job and engine. Where there are peers, weir's figures are those taken beside them."""
    groups: dict[str, dict[str, float]] = {"rows": {}, "range": {}, "tumble": {}}
    for section in (section for section in sections if section.key in ("headline", "peers")):
        for measure in section.measures:
            job, _, engine = CHART_NAMES.get(measure.name, measure.name).partition(": ")
            engine = CHART_NAMES.get(engine, engine)
            if job in groups and engine and (figure := section.figure(measure, "cpu")):
                groups[job][engine] = figure
    return groups


def chart(sections: list[Section]) -> str:
    """Dots on a logarithmic axis, as the figures span four powers of ten."""
    left, decade, pitch, powers = 200, 120, 20, range(1, 6)
    marks, y = [], 30

    def x_of(nanoseconds: float) -> float:
        return round(left + decade * (math.log10(nanoseconds) - powers[0]), 1)

    for job, figures in chart_groups(sections).items():
        y += pitch + 10
        marks.append(f'<text x="10" y="{y}" font-weight="bold">{job}</text>')
        for engine, figure in sorted(figures.items(), key=lambda entry: entry[1]):
            y += pitch
            colour = "#0b62c4" if engine.startswith("weir") else "#666"
            marks.append(f'<g fill="{colour}"><text x="20" y="{y}">{escape(engine)}</text>'
                         f'<path d="M{left} {y - 4}H{x_of(figure)}" stroke="{colour}" stroke-opacity=".35"/>'
                         f'<circle cx="{x_of(figure)}" cy="{y - 4}" r="5"/>'
                         f'<text x="{x_of(figure) + 9}" y="{y}">{rounded(figure)}</text></g>')
    axis = [f'<path d="M{x_of(10 ** power)} 50V{y + 8}" stroke="#e4e4e4"/>'
            f'<text x="{x_of(10 ** power)}" y="44" text-anchor="middle">{10 ** power:,}</text>' for power in powers]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y + 20}" font-family="sans-serif" '
        'font-size="13">', '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="10" y="20" font-weight="bold">CPU nanoseconds a row (logarithmic; less is better)</text>',
        *axis, *marks, "</svg>\n"])


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}"


def write_page(page: Path, sections: list[Section], command: str, rows: int) -> None:
    """Replaces the page's part `Figures`, and the chart beside it."""
    picture = page.with_suffix(".svg")
    picture.write_text(chart(sections))
    opening, _, rest = page.read_text().partition("## Figures")
    tables = [table(section) for section in sections]
    tables.insert(1, f"![CPU time for a row of ticks, by job and engine]({picture.name})\n")
    page.write_text(f"{opening}## Figures\n\nFrom one run of `{command}`, with {rows:,} ticks, on {machine()}.\n\n"
                    + "\n".join(tables) + "\n## Method" + rest.partition("## Method")[2])
