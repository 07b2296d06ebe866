"""What a suite finds, as a Markdown table or as JSON."""

from dataclasses import asdict, dataclass, field
from statistics import median


@dataclass
class Comparison:
    work: str
    peer: str
    our_seconds: list[float]  # One for each round.
    peer_seconds: list[float]
    target: float | None = None  # The least median ratio that we aim for, if any.

    def ratios(self):
        """Our speed over the peer's, within each round."""
        rounds = zip(self.our_seconds, self.peer_seconds, strict=True)
        ratios = [theirs / ours for ours, theirs in rounds]
        return {"median": median(ratios), "least": min(ratios), "greatest": max(ratios)}

    def met(self):
        return None if self.target is None else self.ratios()["median"] >= self.target


@dataclass
class MemoryUse:
    work: str
    mebibytes: float
    target: float  # What we aim to stay under.

    def met(self):
        return self.mebibytes < self.target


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
    tables: list[Table] = field(default_factory=list)
    cases: list[Comparison] = field(default_factory=list)  # Too many to print, so only in JSON.


def as_json(suite):
    def with_ratios(comparisons):
        return [asdict(c) | {"ratio": c.ratios(), "met": c.met()} for c in comparisons]

    return asdict(suite) | {
        "comparisons": with_ratios(suite.comparisons),
        "cases": with_ratios(suite.cases),
        "memory": [asdict(use) | {"met": use.met()} for use in suite.memory],
    }


def as_text(suite):
    settings = "\n".join(f"- {name}: {value}" for name, value in sorted(suite.settings.items()))
    parts = [suite.method, settings, *(_table(table.header, table.rows) for table in suite.tables)]
    if suite.comparisons:
        header = ["Work", "Peer", "Our time", "Its time", "Median ratio (range)", "Target"]
        parts.append(_table(header, map(_comparison_row, suite.comparisons)))
    if suite.memory:
        rows = ([use.work, f"{use.mebibytes:.1f}", _verdict(use)] for use in suite.memory)
        parts.append(_table(["Memory", "MiB", "Target"], rows))
    return "\n\n".join(filter(None, parts))


def duration(seconds):
    """Three digits, in the unit that suits them."""
    seconds = float(f"{seconds:.3g}")
    units = [("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)]
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), units[-1])
    return f"{seconds / size:g} {unit}"


def _comparison_row(comparison):
    times = [duration(median(s)) for s in (comparison.our_seconds, comparison.peer_seconds)]
    ratio = "{median:.2f} ({least:.2f} to {greatest:.2f})".format(**comparison.ratios())
    return [comparison.work, comparison.peer, *times, ratio, _verdict(comparison)]


def _verdict(result):
    if result.target is None:
        return ""
    return f"{result.target:g}, {'met' if result.met() else 'MISSED'}"


def _table(header, rows):
    rows = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
