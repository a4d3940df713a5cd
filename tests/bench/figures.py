"""What a section reports."""
import math
from dataclasses import dataclass, field
from statistics import median


def number(value: float) -> str:
    """Three significant digits."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, digits):,.{max(digits, 0)}f}"


@dataclass
class Target:
    """A figure derived from a row. Without a bound it is only reported."""
    what: str  # follows the number, as in "1.52x the better peer"
    value: float
    bound: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f" ({'target' if self.met else '**missed**: target'} {self.bound})"
        return number(self.value) + self.what + (verdict if self.bound else "")


def at_least(bound: float, value: float, what: str) -> Target:
    return Target(what, value, f"≥ {bound:g}", value >= bound)


def at_most(bound: float, value: float, what: str) -> Target:
    return Target(what, value, f"≤ {bound:g}", value <= bound)


@dataclass
class Row:
    name: str
    unit: str
    samples: dict[str, list[float]]  # by column
    targets: list[Target] = field(default_factory=list)

    def __getitem__(self, column: str) -> float:
        return median(self.samples[column])

    def ratios(self, column: str, other: str) -> list[float]:
        """Each round's own, which a machine's changes of speed upset less. In rising order."""
        return sorted(a / b for a, b in zip(self.samples[column], self.samples[other]))

    def against(self, column: str, other: str) -> float:
        return median(self.ratios(column, other))

    def expect(self, *targets: Target) -> "Row":
        self.targets += targets
        return self

    def cell(self, column: str) -> str:
        """The median, and half the range of the samples relative to it."""
        values = self.samples.get(column)
        if not values:
            return ""
        if len(values) == 1 or not self[column]:
            return number(self[column])
        return f"{number(self[column])} ±{(max(values) - min(values)) / 2 / abs(self[column]):.0%}"
