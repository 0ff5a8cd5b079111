"""The wheel's commands: each becomes the program of its name in the package, without importing the package."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("npuprof")
if not package or not package.origin:
    sys.exit(f"{sys.argv[0]}: {sys.executable} does not find the npuprof package")
# Python ignores these, and the profiled program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(os.path.realpath(__file__))), sys.argv)
