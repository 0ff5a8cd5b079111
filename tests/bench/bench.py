"""The benchmarks. Each suite prints one table; `tools/dev bench SUITE --help` lists its options."""

import importlib
import sys
from pathlib import Path

SUITES = {
    "export": "every export and analyse, beside the vendor's (the default)",
    "shapes": "inputs of awkward shapes, each at two sizes",
    "collector": "the collector beside the vendor's",
    "pytorch": "analyse's text files alone, beside torch_npu's",
    "report": "report and the merging of ranks",
    "query": "SQL, data frames, and the report beside the vendor's advisor",
}


def main(argv):
    if argv[:1] in (["-h"], ["--help"]):
        print("usage: tools/dev bench [SUITE] [OPTION...]\n")
        print("\n".join(f"  {name:<11}{purpose}" for name, purpose in SUITES.items()))
        print("\nThe options of export follow.\n")
    named = argv[:1] and argv[0] in SUITES
    sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
    return importlib.import_module(argv[0] if named else "export").main(argv[1:] if named else argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
