"""The judgements of a server's peak memory and of its audits."""

from soak.findings import Findings
from support.messages import MIB


def on_memory(idle, peak, limits):
    budget, allowance = limits["memory_bytes"], limits["allowance_bytes"]
    figure = (
        f"memory peaked at {peak / MIB:.0f} MiB, {(peak - idle) / MIB:.0f} over the idle server's; "
        f"the budget is {budget / MIB:.0f} and the allowance {allowance / MIB:.0f}"
    )
    within = peak - idle <= budget + allowance
    return Findings([figure], {"grew by no more than the budget and the allowance": within})


def on_audits(passed, failed, skipped):
    audits = passed + failed + skipped
    figure = f"{audits} audits: {failed} failed, {skipped} skipped ({skipped / max(audits, 1):.2%})"
    targets = {"no audit failed": not failed, "skipped under 1% of audits": 100 * skipped < audits}
    return Findings([figure], targets)
