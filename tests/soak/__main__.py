"""Overloads or soaks a server of its own on loopback, and checks every answer."""

import argparse
import math
import sys

from soak import mixed, overload

RUNS = {"overload": overload, "mixed": mixed}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"of {list(RUNS)}; default: both")
    parser.add_argument("--seconds", type=float, help="the length of each run")
    options = parser.parse_args()
    for name in options.runs:
        if name not in RUNS:
            parser.error(f"unknown run '{name}'; expected one of {', '.join(RUNS)}")
    if options.seconds is not None and not 1 <= options.seconds < math.inf:
        parser.error(f"--seconds is {options.seconds:g}; expected 1 or more")
    return options


def main():
    options, all_met = parse_arguments(), True
    for name in options.runs or RUNS:
        seconds = options.seconds or RUNS[name].SECONDS
        print(f"## {name}, for {seconds:g} s\n", flush=True)
        findings = RUNS[name].run(seconds)
        print(findings, end="\n\n", flush=True)
        all_met &= all(findings.targets.values())
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
