"""What a suite finds, as a Markdown table or as JSON."""

from dataclasses import asdict, dataclass, field, replace
from statistics import geometric_mean, median


@dataclass
class Limit:
    """The least time in which the machine could do some work, and what sets it."""

    cause: str
    seconds: float


@dataclass
class Comparison:
    work: str
    peer: str
    our_seconds: list[float]  # One for each round.
    peer_seconds: list[float]
    target: float | None = None  # The least median ratio that we aim for, if any.
    limit: Limit | None = None

    def within(self, limit):
        return replace(self, limit=limit)

    def share_of_limit(self):
        if self.limit is None:
            return ""
        return f"{self.limit.seconds / median(self.our_seconds):.0%} of {self.limit.cause}"

    def ratios(self):
        """Our speed over the peer's, within each round."""
        rounds = zip(self.our_seconds, self.peer_seconds, strict=True)
        return _spread([theirs / ours for ours, theirs in rounds])

    def met(self):
        return None if self.target is None else self.ratios()["median"] >= self.target


def mean_case(work, cases, target=None):
    """The geometric mean, round by round, of comparisons with one peer."""

    def means(timings):
        return [geometric_mean(in_round) for in_round in zip(*timings, strict=True)]

    ours, theirs = means(c.our_seconds for c in cases), means(c.peer_seconds for c in cases)
    limits, limit = [case.limit for case in cases], None
    if all(limits):
        causes = " or ".join(sorted({each.cause for each in limits}))
        limit = Limit(causes, geometric_mean(each.seconds for each in limits))
    return Comparison(work, cases[0].peer, ours, theirs, target, limit)


def worst_case(cases, target=None):
    worst = min(cases, key=lambda case: case.ratios()["median"])
    return replace(worst, work=f"worst: {worst.work}", target=target)


@dataclass
class Growth:
    work: str
    unit: str  # "seconds" or "bytes".
    usual: list[float]  # One for each round.
    larger: list[float]
    work_growth: float
    target: float  # The greatest median ratio that we aim for.

    def ratios(self):
        """The cost's growth over the work's, within each round."""
        rounds = zip(self.usual, self.larger, strict=True)
        return _spread([larger / usual / self.work_growth for usual, larger in rounds])

    def met(self):
        return self.ratios()["median"] <= self.target


@dataclass
class MemoryUse:
    work: str
    mebibytes: float
    target: float  # What we aim to stay under.

    def met(self):
        return self.mebibytes < self.target


@dataclass
class Figure:
    """A measure that is not a time."""

    work: str
    value: float
    target: float | None = None
    at_most: bool = False  # Otherwise the target is the least that we aim for.

    def met(self):
        if self.target is None:
            return None
        return self.value <= self.target if self.at_most else self.value >= self.target


@dataclass
class Table:
    """Figures that have no peer, or that sum up many."""

    header: list[str]
    rows: list[list[str]] = field(default_factory=list)


@dataclass
class Suite:
    method: str
    settings: dict[str, str] = field(default_factory=dict)  # Versions, and the kernels chosen.
    comparisons: list[Comparison] = field(default_factory=list)
    memory: list[MemoryUse] = field(default_factory=list)
    growth: list[Growth] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    cases: list[Comparison] = field(default_factory=list)  # Too many to print, so only in JSON.


def as_json(suite):
    def with_ratios(rows):
        return [asdict(row) | {"ratio": row.ratios(), "met": row.met()} for row in rows]

    return asdict(suite) | {
        "comparisons": with_ratios(suite.comparisons),
        "cases": with_ratios(suite.cases),
        "growth": with_ratios(suite.growth),
        "memory": [asdict(use) | {"met": use.met()} for use in suite.memory],
        "figures": [asdict(figure) | {"met": figure.met()} for figure in suite.figures],
    }


def as_text(suite):
    settings = "\n".join(f"- {name}: {value}" for name, value in sorted(suite.settings.items()))
    parts = [suite.method, settings, *(_table(table.header, table.rows) for table in suite.tables)]
    if suite.comparisons:
        header = ["Work", "Peer", "Our time", "Its time", "Median ratio (range)", "Target"]
        rows = [_comparison_row(comparison) for comparison in suite.comparisons]
        if any(comparison.limit for comparison in suite.comparisons):
            header.append("Our share of the limit")
            for row, comparison in zip(rows, suite.comparisons, strict=True):
                row.append(comparison.share_of_limit())
        parts.append(_table(header, rows))
    if suite.growth:
        header = ["Work", "Usual", "Larger", "Work's growth", "Growth over it (range)", "Target"]
        parts.append(_table(header, map(_growth_row, suite.growth)))
    if suite.memory:
        rows = ([use.work, f"{use.mebibytes:.1f}", _verdict(use)] for use in suite.memory)
        parts.append(_table(["Memory", "MiB", "Target"], rows))
    if suite.figures:
        rows = ([figure.work, f"{figure.value:.3g}", _verdict(figure)] for figure in suite.figures)
        parts.append(_table(["Measure", "Value", "Target"], rows))
    return "\n\n".join(filter(None, parts))


def duration(seconds):
    """Three digits, in the unit that suits them."""
    seconds = float(f"{seconds:.3g}")
    units = [("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)]
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), units[-1])
    return f"{seconds / size:g} {unit}"


def _comparison_row(comparison):
    times = [duration(median(s)) for s in (comparison.our_seconds, comparison.peer_seconds)]
    return [comparison.work, comparison.peer, *times, _ratio(comparison), _verdict(comparison)]


def _growth_row(growth):
    show = duration if growth.unit == "seconds" else lambda size: f"{size / 2**20:.1f} MiB"
    costs = [show(median(cost)) for cost in (growth.usual, growth.larger)]
    return [growth.work, *costs, f"{growth.work_growth:g}", _ratio(growth), _verdict(growth)]


def _spread(ratios):
    return {"median": median(ratios), "least": min(ratios), "greatest": max(ratios)}


def _ratio(result):
    return "{median:.2f} ({least:.2f} to {greatest:.2f})".format(**result.ratios())


def _verdict(result):
    if result.target is None:
        return ""
    return f"{result.target:g}, {'met' if result.met() else 'MISSED'}"


def _table(header, rows):
    rows = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
