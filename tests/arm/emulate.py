"""Runs the tests on an aarch64 build under qemu-user: emulate.py BUILD_FOLDER PATTERN, with $NPUPROF_SYSROOT set."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent


def is_elf(path):
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def wrap_programs(folder, sysroot):
    """Puts the emulator in the place of each program in and below a folder."""
    qemu = shutil.which("qemu-aarch64-static")
    with tempfile.TemporaryDirectory() as scratch:
        emulator = Path(scratch, "emulator")
        settings = [f'-DQEMU="{qemu}"', f'-DSYSROOT="{sysroot}"']
        subprocess.run(["cc", "-static", *settings, HERE / "emulator.c", "-o", emulator], check=True)
        for path in [path for path in folder.rglob("*") if is_elf(path) and not path.suffix]:
            path.rename(path.with_suffix(".aarch64"))
            shutil.copy(emulator, path)


def commands(build):
    """By the names that CTest gives them."""
    lines = (HERE / "left_out.txt").read_text().splitlines()
    left_out = [f"--deselect=tests/{line}" for line in lines if line and not line.startswith("#")]
    pytest = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--rootdir", TESTS.parent]
    for source in sorted(TESTS.glob("unit/test_*.c")):
        yield f"unit/{source.stem}", [build / "tests" / source.stem]
    for kind in "arm", "conformance", "system":
        for source in sorted(TESTS.glob(f"{kind}/test_*.py")):
            yield f"{kind}/{source.stem}", [*pytest, *left_out, source]


def passes(name, command):
    skipped, none_left = 77, 5
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    passed = result.returncode in (0, skipped, none_left)
    summary = result.stdout.strip().rpartition("\n")[2] if passed else f"FAILED\n{result.stdout}"
    print(f"{name}: {summary}", flush=True)
    return passed


def main(built, pattern):
    build = Path(built, "emulated").resolve()
    shutil.rmtree(build, ignore_errors=True)
    for part in "bin", "lib", "tests":
        shutil.copytree(Path(built, part), build / part, symlinks=True, ignore=shutil.ignore_patterns("CMakeFiles"))
    wrap_programs(build, os.environ["NPUPROF_SYSROOT"])
    os.environ.update(NPUPROF_BUILD=str(build), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    chosen = [(name, command) for name, command in commands(build) if re.search(pattern, name)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, *zip(*chosen)))
    print(f"arm: {sum(results)} passed, {len(results) - sum(results)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
