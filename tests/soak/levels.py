"""Samples of what a server holds, and the judgement of whether it creeps up."""

from typing import NamedTuple

import numpy as np

from support.checks import memory_bytes, metric_sum
from support.messages import MIB
from support.process import descriptor_count, thread_count


class Sample(NamedTuple):
    memory_mib: float  # Resident, less the store's tensors.
    threads: int
    descriptors: int


# How far a median may rise by chance: with the jobs and connections of the moment, and with
# the freed blocks that the server and its allocator keep.
ALLOWED_RISE = Sample(memory_mib=16, threads=1, descriptors=2)
PARTS = 5


def sample(server):
    memory = memory_bytes(server, "VmRSS") - metric_sum(server, "store_bytes")
    return Sample(memory / MIB, thread_count(server), descriptor_count(server))


def medians(samples):
    """One for each fifth of the run."""
    return [Sample(*np.median(part, axis=0)) for part in np.array_split(samples, PARTS)]


def creeping(samples):
    """The names of what rose from the second fifth to the last. The first is the warm-up."""
    _, early, *_, late = medians(samples)
    rises = zip(Sample._fields, np.subtract(late, early), ALLOWED_RISE, strict=True)
    return [name for name, rise, allowed in rises if rise > allowed]
