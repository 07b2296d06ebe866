"""What a run reports."""

from dataclasses import dataclass, field


class WrongAnswer(Exception):
    pass


def expect(condition, what):
    if not condition:
        raise WrongAnswer(what)


@dataclass
class Findings:
    figures: list = field(default_factory=list)  # Lines for people.
    targets: dict = field(default_factory=dict)  # Whether each was met.

    def __add__(self, other):
        return Findings(self.figures + other.figures, self.targets | other.targets)

    def __str__(self):
        verdicts = [f"{'met' if met else 'MISSED':7}{name}" for name, met in self.targets.items()]
        return "\n".join([*self.figures, "", *verdicts])
