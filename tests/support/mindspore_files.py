"""Plays a MindSpore job, runs its analysis, and reads its files."""

import json

from collecting import preloaded
from harness import read_text, run
from simulation import Truth


def play(folder, *job, variable="MS_PROFILER_OPTIONS", status=0, **options):
    """Runs the job in `folder`, so that it records in ./data."""
    settings = {"start": True, "profile_memory": True, **options}
    if variable == "PROFILER_OPTIONS":
        settings["export"] = False
    command = ["npuprof-sim", "run", "--chip", "910", "--layers", "2", "--truth", "truth.jsonl", *job]
    run(*command, env={**preloaded(), variable: json.dumps(settings)}, cwd=folder, status=status)
    return Truth(folder / "truth.jsonl")


def analyse(path, *options, status=0):
    """What the command told the user."""
    result = run("npuprof", "analyse", path, *options, status=status)
    return result.stdout + result.stderr


def load(path):
    return json.loads(read_text(path))


def floats(rows, *columns):
    return [float(row[column]) for row in rows for column in columns]


def texts(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def slices(timeline, **wanted):
    """The complete events of a timeline file that have the given values."""
    return [e for e in load(timeline) if e["ph"] == "X" and all(e.get(k) == v for k, v in wanted.items())]
