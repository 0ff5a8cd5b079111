"""What every way of installing npuprof must be able to do."""

import json
import re
from pathlib import Path

from harness import ROOT, one, run, table

VERSION = re.search(r'NPUPROF_VERSION "(.*)"', (ROOT / "include/npuprof/version.h").read_text())[1]
JOB = ["run", "--chip=910", "--steps=2", "--layers=0"]
# The job has five kernels and one AI CPU operator a step.
OPERATORS = 12


def outside(*command, env=None, **options):
    """Runs a command with nothing of the checkout on PATH or in the current folder."""
    options = {"cwd": "/", "timeout": 1800, **options}
    return run(*command, env={"PATH": "/usr/bin:/bin", **(env or {})}, **options)


def check_export(folder):
    assert len(table(one(folder, "PROF_*/mindstudio_profiler_output"), "op_summary")) == OPERATORS


def check_program(npuprof, simulator, folder, env=None):
    """It finds its collector, and that finds the program, to export at exit. Returns a capture."""
    env = env or {}
    assert outside(npuprof, "--version").stdout == f"npuprof {VERSION}\n"
    outside(npuprof, "record", "-o", folder / "recorded", "--", simulator, *JOB, env=env)
    check_export(folder / "recorded")
    options = json.dumps({"start": True, "output_path": str(folder / "preloaded")})
    script = 'eval "$("$0" env)" && exec "$@"'
    outside("sh", "-c", script, npuprof, simulator, *JOB, env={"PROFILER_OPTIONS": options, **env})
    check_export(folder / "preloaded")
    capture = one(folder / "recorded", "PROF_*")
    outside(npuprof, "export", capture, "-o", folder / "all", "--format=csv,json,db,perfetto")
    assert {path.suffix for path in (folder / "all").glob("*.*")} == {".csv", ".json", ".db", ".pftrace"}
    return capture


def check_commands(programs, folder):
    capture = check_program(programs / "npuprof", programs / "npuprof-sim", folder)
    assert not (programs / "msprof").exists()
    script = 'eval "$("$0" env --msprof)" && exec msprof "$@"'
    outside("sh", "-c", script, programs / "npuprof", f"--output={folder}/msprof", programs / "npuprof-sim", *JOB)
    check_export(folder / "msprof")
    return capture


def check_python(environment, folder):
    capture = check_commands(environment / "bin", folder)
    script = "import npuprof, sys; npuprof.analyse(sys.argv[1], output=sys.argv[2]); print(npuprof.__file__)"
    printed = outside(environment / "bin/python", "-c", script, capture, folder / "analysed").stdout
    assert Path(printed.strip()).is_relative_to(environment)
    assert list((folder / "analysed").rglob("*.csv"))


def pip_install(python, environment, source, env=None):
    outside(python, "-m", "venv", "--without-pip", environment)
    pip = [python, "-m", "pip", "--python", environment / "bin/python"]
    outside(*pip, "install", "--no-index", "--no-cache-dir", source, env=env)


def unpack(tarball, folder):
    outside("tar", "-xf", tarball, "-C", folder)
    return one(folder, "npuprof-*")


def needed(path):
    return set(re.findall(r"NEEDED.*\[(.*?)\.so", outside("readelf", "-d", path).stdout))


def exported(path):
    lines = outside("readelf", "--dyn-syms", "--wide", path).stdout.splitlines()
    rows = [line.split() for line in lines if re.match(r" *\d+:", line)]
    return {row[7] for row in rows if row[4] != "LOCAL" and row[6] not in ("UND", "ABS")}


def check_libraries(folder):
    for name, pinned in ("collector", "system/collector_symbols.txt"), ("parser", "install/parser_symbols.txt"):
        library = folder / f"libnpuprof_{name}.so"
        assert f"soname: [{library.name}.0]" in outside("readelf", "-d", library).stdout
        assert exported(library) == set((ROOT / "tests" / pinned).read_text().split())
