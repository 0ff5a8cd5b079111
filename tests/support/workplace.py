"""One small job as each kind of input, and every command that turns it into files."""

import json
import shutil
from collections import namedtuple

from collecting import preloaded
from harness import one, run
from simulation import profile
from test_pytorch_device import play_pytorch
from torch_records import ALLOCATE, settings

CAPTURE = "PROF_000001_20260101000000000_AAAAAAAAAAAAAAAA"
ALL_FORMATS = ("--format", "csv,json,db,perfetto")
ANSWERS = ("-o", "{}", "--html", "{}/page.html", "--timeline", "{}/ranks.pftrace")
# `{}` is the output folder.
Use = namedtuple("Use", "command input options")
USES = {
    "export": Use("export", CAPTURE, ("-o", "{}", *ALL_FORMATS)),
    "pytorch": Use("analyse", "job_ascend_pt", ("-o", "{}", *ALL_FORMATS)),
    "mindspore": Use("analyse", "profiler", ("-o", "{}")),
    "report": Use("report", CAPTURE, ANSWERS),
    "report-pytorch": Use("report", "job_ascend_pt", ANSWERS),
    "pack": Use("pack", CAPTURE, ("-o", "{}/pack.tar.zst")),
}
DETAILS = "--hccl=on", "--aicpu=on", "--task-memory=on", "--msproftx=on", "--runtime-api=on"


def make_inputs(folder):
    """Leaves the input of each use in `folder`."""
    (folder / "run").mkdir()
    job = profile(folder / "run", "--rank", 1, "--ranks", 2, "--layers", 1, "--steps", 3, record=DETAILS)
    recorder = play_pytorch(job, queued=True)[0]
    recorder.memory(job.host.origin_ns + 1000, ALLOCATE, 4096, 512, (512, 1024, 512))
    shutil.rmtree(job.output)
    job.capture.rename(folder / CAPTURE)
    shutil.copytree(folder / CAPTURE, recorder.save(folder / "job_ascend_pt", settings("Level2")) / CAPTURE)
    options = {"MS_PROFILER_OPTIONS": json.dumps({"start": True, "profile_memory": True})}
    mindspore = "npuprof-sim", "run", "--chip", "910", "--layers", 1, "--steps", 3
    run(*mindspore, env=preloaded() | options, cwd=folder / "run")
    one(folder, "run/data/profiler").rename(folder / "profiler")
    shutil.rmtree(folder / "run")
    return folder


def copy_input(inputs, use, folder):
    return shutil.copytree(inputs / use.input, folder / use.input)


def words(use, path, output):
    return ["npuprof", use.command, path, *(option.replace("{}", str(output)) for option in use.options)]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def produce(use, path, output, *before, **options):
    """What a use writes. The input is named from its parent, so that copies of it have the same path."""
    output.mkdir(exist_ok=True)
    run(*before, *words(use, path.name, output), cwd=path.parent, **options)
    return contents(output)
