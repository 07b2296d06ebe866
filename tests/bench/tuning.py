"""Finds a peer's best settings by trying them.

Options are a list of decisions. A decision lists its choices, each a dict of settings.
"""


def one_of(**choices):
    """A decision. Settings that only make sense together have their values side by side."""
    rows = zip(*choices.values(), strict=True)
    return [dict(zip(choices, row, strict=True)) for row in rows]


def best_settings(options, seconds):
    """Starts from the first choices, varies one decision at a time, and keeps what takes less."""
    best = {name: value for first, *_ in options for name, value in first.items()}
    least = seconds(best)
    for _, *others in options:
        for choice in others:
            if (taken := seconds(best | choice)) < least:
                best, least = best | choice, taken
    return best


def describe(settings, options):
    trials = 1 + sum(len(decision) - 1 for decision in options)
    chosen = ", ".join(f"{name} = {value}" for name, value in settings.items())
    return f"{chosen} (the best of {trials} trials)"
