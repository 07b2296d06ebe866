"""Times linalgd against its peers, taking turns on the same data, and checks every answer."""

import argparse
import json
import platform
import re
import sys
from pathlib import Path

from bench.results import as_json, as_text
from bench.suites import SUITES, run_suite
from bench.timing import WrongAnswer, in_own_process


def processor():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {SUITES}; default: all")
    parser.add_argument("--rounds", type=int, default=9, help="turns for each side; default: 9")
    parser.add_argument("--json", action="store_true", help="print JSON, with every timing")
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"unknown suite '{name}'; expected one of {', '.join(SUITES)}")
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}; expected 1 or more")
    return options


def main():
    options = parse_arguments()
    suites = {}
    for name in options.suites or SUITES:
        print(f"Running {name}", file=sys.stderr)
        try:
            suites[name] = in_own_process(run_suite, name, options.rounds)
        except WrongAnswer as error:
            sys.exit(f"bench: {error}")
    if options.json:
        results = {name: as_json(suite) for name, suite in suites.items()}
        print(json.dumps({"processor": processor(), "suites": results}, indent=2))
    else:
        print(f"{processor()}. A ratio is our speed over the peer's, in {options.rounds} rounds.")
        for name, suite in suites.items():
            print(f"\n## {name}\n\n{as_text(suite)}")


if __name__ == "__main__":
    main()
