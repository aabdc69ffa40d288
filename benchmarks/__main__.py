"""Runs the benchmarks, and writes their results into the manual."""

import argparse
import sys

from benchmarks.runner.manual import stale_pages
from benchmarks.runner.running import names, run_all


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run benchmarks and keep their results")
    run.add_argument("names", nargs="*", metavar="NAME", help=f"all, by default, of: {', '.join(names())}")
    run.add_argument("--smoke", action="store_true", help="use tiny sizes, and keep nothing")
    commands.add_parser("tables", help="rewrite the manual's tables from the results")
    options = parser.parse_args()

    if options.command == "tables":
        for page, text in stale_pages().items():
            page.write_text(text, encoding="utf-8")
            print(f"Rewrote docs/{page.name}")
        return 0
    if unknown := sorted(set(options.names) - set(names())):
        run.error(f"no benchmark is called {', '.join(unknown)}. Choose from: {', '.join(names())}")
    return 0 if run_all(options.names or names(), options.smoke) else 1


if __name__ == "__main__":
    sys.exit(main())
