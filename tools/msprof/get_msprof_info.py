#!/usr/bin/env python3
"""Answers MindSpore's probe, which tells from the driver's version whether a whole run can be exported at once."""

import argparse
import json
from pathlib import Path

FIRST_WHOLE_RUN_DRIVER = 0x072211


def answer(folder: Path) -> object:
    path = min(folder.glob("info.json*"), default=folder / "info.json")
    try:
        recorded = int(json.loads(path.read_text(encoding="utf-8-sig")).get("drvVersion", 0))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        return {"status": 1, "info": f"cannot read {path}: {error}", "data": {}}
    version = max(recorded, FIRST_WHOLE_RUN_DRIVER)
    info = "" if version == recorded else f"the driver is {recorded}, but npuprof exports whole runs from any driver"
    return {"status": 0, "info": info, "data": {"version_info": {"drv_version": version}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-dir", "--collection-dir", dest="folder", type=Path, required=True)
    print(json.dumps(answer(parser.parse_args().folder)))


if __name__ == "__main__":
    main()
