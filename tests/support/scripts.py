"""Python scripts that use the package, each in an interpreter of its own."""

import json
import os
import sys
import textwrap

from collecting import COLLECTOR
from harness import ROOT, SANITIZE, run


def python(folder, *pieces, status=0, options=None, preload=False):
    """Runs the pieces as one script. Returns the outcome."""
    (folder / "script.py").write_text("\n".join(map(textwrap.dedent, pieces)))
    env = {"PYTHONPATH": f"{ROOT}/tools/python:{folder}", "LD_PRELOAD": str(COLLECTOR) if preload else ""}
    if options is not None:
        env["PROFILER_OPTIONS"] = options if isinstance(options, str) else json.dumps(options)
    if "address" in SANITIZE:
        # The interpreter is not instrumented, and does not free what it holds at exit.
        runtime = run(os.environ.get("CC", "cc"), "-print-file-name=libasan.so").stdout.strip()
        env |= {"LD_PRELOAD": f"{runtime} {env['LD_PRELOAD']}", "ASAN_OPTIONS": "detect_leaks=0:handle_sigill=1"}
    return run(sys.executable, "-B", "script.py", cwd=folder, env=env, status=status)
