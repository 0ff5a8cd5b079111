#!/usr/bin/env python3
"""The command line of the vendor's parser script, passed on to npuprof's msprof."""

import argparse
import os
from pathlib import Path

MSPROF = Path(__file__).resolve().parents[3] / "bin" / "msprof"
MODES = {"export": "export", "import": "parse", "query": "query", "analyze": "analyze"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=list(MODES))
    parser.add_argument(
        "part", nargs="?", choices=["timeline", "summary", "db"], help="timeline and summary come together"
    )
    parser.add_argument("-dir", "--collection-dir", dest="output", required=True)
    parser.add_argument("--format", dest="summary_format")
    parser.add_argument("-reports")
    parser.add_argument("--clear", action="store_const", const="on")
    for flag in "--model-id", "--iteration-id", "--iteration-count", "--rule", "--type":
        parser.add_argument(flag)
    flags = vars(parser.parse_args())
    mode = MODES[flags.pop("command")]
    if flags.pop("part") == "db":
        flags["type"] = "db"
    given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    os.execv(MSPROF, [str(MSPROF), f"--{mode}=on", *given])


if __name__ == "__main__":
    main()
