"""Our packed solve against BLAS libraries, over many sizes and variants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean, median

import numpy as np

from bench import blas, limits, native
from bench.results import Suite, Table, duration, mean_case, worst_case
from bench.systems import VARIANTS, Systems
from bench.timing import checked_turn, compare_all, in_own_process, repeated


@dataclass
class Case:
    work: str
    threads: int
    systems: Systems
    variant: native.Variant
    packed: np.ndarray
    b: np.ndarray
    x: np.ndarray  # Where an answer goes.

    def side(self, name, timer, first_argument):
        """For native.time_solve and native.time_tpsv."""
        mean_seconds = partial(timer, first_argument, self.variant, self.packed, self.b, self.x)
        return repeated(name, mean_seconds, self.x, self.systems.is_right, self.threads)


def as_given(case):
    return case.side("linalgd", native.time_solve, case.threads)


def tpsv(library, case):
    return case.side(library.name, native.time_tpsv, library)


@dataclass
class Contest:
    dtype: str
    threads: int
    sizes: Sequence[int]
    trial_sizes: Sequence[int]  # Those on which each library's kernels are chosen.
    libraries: Sequence[type[blas.Blas]] = (blas.Mkl, blas.OpenBlas)
    ours: Callable = as_given  # Makes our Side for a case.
    peer: Callable = tpsv  # Makes a library's Side for a case.
    variants: Sequence[native.Variant] = tuple(VARIANTS)
    right_hand_sides: int = 1
    other_peers: Sequence[Callable] = ()  # Each makes a Side for a case.

    def __str__(self):
        return f"{self.dtype}, threads = {self.threads}"

    def measure(self, rounds):
        """Returns the settings, and each size's comparisons. It needs a process of its own."""
        libraries = [blas.load(kind, self._trial_seconds) for kind in self.libraries]
        for library in libraries:
            library.set_threads(self.threads)
        by_size = {n: [] for n in self.sizes}
        for n in self.sizes:
            for case in self._cases(n):
                peers = [self.peer(library, case) for library in libraries]
                peers += [make_side(case) for make_side in self.other_peers]
                rows = compare_all(case.work, self.ours(case), dict.fromkeys(peers), rounds)
                work = case.packed.size * self.right_hand_sides
                limit = limits.limit(self.threads, case.packed.nbytes, work, self.dtype)
                by_size[n] += [row.within(limit) for row in rows]
        return {f"{library.name} for {self}": str(library) for library in libraries}, by_size

    def _cases(self, n):
        systems = Systems(n, self.right_hand_sides, self.dtype)
        packed = {lower: systems.packed(lower) for lower in (False, True)}
        for variant in self.variants:
            b, work = systems.b[variant], f"{self}, n = {n}, {variant}"
            yield Case(
                work, self.threads, systems, variant, packed[variant.lower], b, native.aligned(b)
            )

    def _trial_seconds(self, library):
        library.set_threads(self.threads)
        cases = (case for n in self.trial_sizes for case in self._cases(n))
        return geometric_mean(checked_turn(c.work, self.peer(library, c)) for c in cases)


def run_contests(method, contests, rounds, targets):
    """`targets` gives, for a peer's name, those of the geometric mean and of the worst case."""
    suite = Suite(method, {"linalgd's SIMD target": native.simd_target()})
    rows, by_threads = [], {}
    for contest in contests:
        settings, by_size = in_own_process(contest.measure, rounds)
        suite.settings |= settings
        for n, cases in by_size.items():
            rows.append(_size_row(f"{contest}, n = {n}", _by_peer(cases)))
            by_threads.setdefault(contest.threads, []).extend(cases)
            suite.cases += cases
    suite.tables.append(Table(list(rows[0]), [list(row.values()) for row in rows]))
    for threads, all_cases in by_threads.items():
        for peer, (of_mean, of_worst) in targets.items():
            cases = _by_peer(all_cases)[peer]
            work = f"geometric mean of {len(cases)} cases, threads = {threads}"
            suite.comparisons += [mean_case(work, cases, of_mean), worst_case(cases, of_worst)]
    return suite


def _by_peer(cases):
    return {c.peer: [other for other in cases if other.peer == c.peer] for c in cases}


def _size_row(work, by_peer):
    row = {"Geometric mean (worst variant)": work}
    for peer, cases in by_peer.items():
        mean, worst = mean_case(work, cases), worst_case(cases)
        variant = worst.work.rpartition(", ")[2]
        row["Our time"] = duration(median(mean.our_seconds))
        row["Our share of the limit"] = mean.share_of_limit()
        row[peer] = f"{mean.ratios()['median']:.2f} ({worst.ratios()['median']:.2f}, {variant})"
    return row
