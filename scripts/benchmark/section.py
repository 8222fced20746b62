"""A section is one table: measures that are taken in turn, and compared with one another."""
from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from .bench import Bench, Failure, Figures, Take

# A float that ties with a threshold may fall either way.
RESULTS_TOLERANCE = 1e-5
ERRATIC_TURNS_FACTOR = 5


@dataclass
class Measure:
    name: str
    take: Take
    against: str | None = None  # the measure whose figures divide these
    less: str | None = None  # one whose figures are subtracted first
    at_least: float | None = None  # goals for the ratio in the first column
    at_most: float | None = None
    agrees: bool = False  # its results must be those of `against`
    is_slow: bool = False  # so it gets one turn
    turns: list[Figures] = field(default_factory=list)
    figures: Figures = field(default_factory=dict)
    problem: str | None = None

    def take_turn(self, bench: Bench) -> None:
        try:
            self.turns.append(self.take(bench))
        except (Failure, subprocess.SubprocessError) as error:
            self.problem = str(error)

    def sum_up(self, pick: Callable[[list[float]], float]) -> None:
        if self.turns:
            self.figures = {name: pick([turn[name] for turn in self.turns]) for name in self.turns[0]}


@dataclass
class Section:
    key: str
    title: str
    note: str
    measures: list[Measure]
    columns: dict[str, str] = field(default_factory=lambda: {"cpu": "CPU ns a row"})
    is_erratic: bool = False  # chance can also make a turn quicker, so the best one says little

    def __getitem__(self, name: str) -> Measure:
        return next(measure for measure in self.measures if measure.name == name)

    def narrow(self, is_wanted: Callable[[str], bool]) -> None:
        """Keeps the wanted measures, and those that they are compared with."""
        wanted = [measure for measure in self.measures if is_wanted(f"{self.key}/{measure.name}")]
        names = {name for measure in wanted for name in (measure.name, measure.against, measure.less)}
        self.measures = [measure for measure in self.measures if measure.name in names]
        for measure in self.measures:
            if measure.against not in names:
                measure.against = None

    def run(self, bench: Bench, turns: int) -> None:
        for turn in range(turns * (ERRATIC_TURNS_FACTOR if self.is_erratic and not bench.is_quick else 1)):
            for measure in self.measures:
                if not measure.problem and not (turn and measure.is_slow):
                    if sys.stderr.isatty():
                        print(f"\033[K{self.key}/{measure.name}", end="\r", file=sys.stderr)
                    measure.take_turn(bench)
        if sys.stderr.isatty():
            print("\033[K", end="", file=sys.stderr)
        for measure in self.measures:
            measure.sum_up(statistics.median if self.is_erratic else min)
        self.compare_results()

    def compare_results(self) -> None:
        for measure in self.measures:
            if measure.agrees and measure.against and measure.figures and self[measure.against].figures:
                got, want = measure.figures["results"], self[measure.against].figures["results"]
                if abs(got - want) > want * RESULTS_TOLERANCE:
                    measure.problem = f"{got:.0f} results, but {measure.against} has {want:.0f}"

    def figure(self, measure: Measure, column: str) -> float | None:
        if measure.problem or column not in measure.figures or measure.less and self[measure.less].problem:
            return None
        return measure.figures[column] - (self[measure.less].figures[column] if measure.less else 0)

    def ratio(self, measure: Measure, column: str) -> float | None:
        figure = self.figure(measure, column)
        reference = measure.against and self.figure(self[measure.against], column)
        return figure / reference if figure is not None and reference else None
