#!/usr/bin/env python3
"""The command line of the vendor's parser script, passed on to npuprof's msprof."""

import argparse
import json
import os
from pathlib import Path

MSPROF = Path(__file__).resolve().parents[3] / "bin" / "msprof"
MODES = {"export": "export", "import": "parse", "query": "query", "analyze": "analyze"}
IS_CLUSTER, DATA_TYPES = 0, range(11)
NO_RANK = -1


def path_argument(text: str) -> str:
    """The vendor's script takes `-dir =~/out` too."""
    return os.path.expanduser(text.lstrip("="))


def make_parser() -> argparse.ArgumentParser:
    """Each command has only its own flags, so that their abbreviations mean what they do with the vendor."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {name: subparsers.add_parser(name) for name in MODES}
    for command in commands.values():
        command.add_argument("-dir", "--collection-dir", dest="output", type=path_argument, required=True)
    export, query, analyze = commands["export"], commands["query"], commands["analyze"]
    export.add_argument("part", nargs="?", choices=["timeline", "summary", "db"], help="the first two come together")
    export.add_argument("--format", dest="summary_format")
    export.add_argument("-reports", type=path_argument)
    export.add_argument("--iteration-count")
    commands["import"].add_argument("--cluster", action="store_true")
    query.add_argument("--id")
    query.add_argument("--data-type", type=int, choices=DATA_TYPES)
    analyze.add_argument("--rule", "-r")
    for command in export, query:
        command.add_argument("--model-id")
        command.add_argument("--iteration-id")
    for command in export, analyze:
        command.add_argument("--clear", action="store_const", const="on")
        command.add_argument("--type")
    return parser


def is_cluster(folder: Path) -> bool:
    """Whether the devices below the folder all differ in their ranks or, having none, in their ids."""
    paths = (path for path in folder.glob("*/device_*/info.json*") if path.suffix != ".done")
    devices = [json.loads(path.read_text(encoding="utf-8-sig")) for path in paths]
    ranks = {device.get("rank_id", NO_RANK) for device in devices}
    if ranks == {NO_RANK}:
        return len({device.get("devices") for device in devices}) == len(devices)
    return 0 < len(ranks) == len(devices)


def answer_is_cluster(folder: Path) -> object:
    try:
        return {"status": 0, "info": "", "data": str(int(is_cluster(folder)))}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        return {"status": 1, "info": f"cannot read an info.json below {folder}: {error}", "data": ""}


def warn_of_no_cluster_files(flag: str) -> None:
    print(f"[WARNING] {flag} writes no cluster files here; `npuprof report DIR` compares the ranks.", flush=True)


def main() -> None:
    flags = vars(make_parser().parse_args())
    mode = MODES[flags.pop("command")]
    if flags.get("data_type") == IS_CLUSTER:
        print(json.dumps(answer_is_cluster(Path(flags["output"]))))
        return
    if flags.pop("data_type", None):
        warn_of_no_cluster_files("--data-type")
    if flags.pop("cluster", False):
        warn_of_no_cluster_files("--cluster")
    if mode == "query":
        flags = {"output": flags["output"]}
    if flags.pop("part", None) == "db":
        flags["type"] = "db"
    # The vendor counts iterations only from a chosen one.
    if flags.get("iteration_id") is None:
        flags.pop("iteration_count", None)
    given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    os.execv(MSPROF, [str(MSPROF), f"--{mode}=on", *given])


if __name__ == "__main__":
    main()
