from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from . import clocks, engines, files, functions, gateway, journal, live, messages, report, state, windows
from .bench import Bench
from .section import Section

PAGE = Path("docs/performance.md")
HEADLINE = "feeds", "headline", "peers"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description="Times weir, and what it is compared with.")
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="take only the measures that match; see --list")
    parser.add_argument("--list", action="store_true", help="name the measures, and take none")
    parser.add_argument("--quick", action="store_true", help="one short turn each: enough to see that all runs")
    parser.add_argument("--rows", type=int, help="ticks in a file (default 2000000)")
    parser.add_argument("--turns", type=int, help="each figure is the best of this many (default 3)")
    parser.add_argument("--write", action="store_true", help=f"put the tables and a chart in {PAGE}")
    for engine, name in engines.NAMES.items():
        variable = f"WEIR_BENCH_{engine.upper()}"
        parser.add_argument(f"--{engine}", metavar="PYTHON", default=os.environ.get(variable),
                            help=f"also measure {name}, with this interpreter (or ${variable})")
    return parser.parse_args()


def chosen_sections(options: argparse.Namespace) -> list[Section]:
    modules = messages, files, functions, live, journal, gateway, state, clocks
    sections = [section for module in modules for section in module.sections()]
    sections += windows.sections(options.polars)
    if interpreters := {engine: python for engine in engines.NAMES if (python := getattr(options, engine))}:
        sections.append(engines.section(interpreters))
    sections.sort(key=lambda section: section.key not in HEADLINE)
    for section in sections:
        section.narrow(lambda name: any(re.search(pattern, name) for pattern in options.patterns or [""]))
    return [section for section in sections if section.measures] or sys.exit("no measure matches; see --list")


def main() -> int:
    options = parse_arguments()
    sections = chosen_sections(options)
    measures = {f"{section.key}/{measure.name}": measure for section in sections for measure in section.measures}
    if options.list:
        print("\n".join(measures))
        return 0
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as work:
        rows = options.rows or (200_000 if options.quick else 2_000_000)
        bench = Bench(Path("build").resolve(), Path(work), rows, options.quick)
        for section in sections:
            section.run(bench, options.turns or (1 if options.quick else 3))
            print(report.table(section), flush=True)
    problems = [f"{name}: {measure.problem}" for name, measure in measures.items() if measure.problem]
    print(*problems, sep="\n", end="\n" if problems else "", file=sys.stderr)
    if options.write:
        report.write_page(PAGE, sections, "scripts/bench" + " --quick" * options.quick, rows)
    return 1 if problems else 0


sys.exit(main())
