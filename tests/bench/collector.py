"""The collector's cost and its losses on the virtual NPU, beside another collector's."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

BUILD = Path(os.environ.get("NPUPROF_BUILD", Path(__file__).resolve().parents[2] / "build"))
API_BYTES = 40
RIVALS_PER_CORE = 8

# Scenario, figure, title, and the target as a function of our figure and the peer's (or None).
FIGURES = [
    ("report", "call_ns", "report call on warm buffers (ns)", lambda ours, peer: ours <= (peer or 21)),
    ("burst", "lost", "records lost of a burst of 2,000,000", lambda ours, _: ours == 0),
    ("burst", "peak_mib", "  memory taken at the peak (MiB)", lambda ours, _: ours <= 256),
    ("burst", "kept_mib", "  and still held 2 s later (MiB)", lambda ours, _: ours <= 2),
    ("idle", "resident_mib", "idle: resident, rings included (MiB)", lambda ours, _: ours <= 40),
    ("idle", "wakeups_per_s", "  wake-ups a second", lambda ours, _: ours <= 100),
    ("idle", "threads", "  threads", None),
    ("cycle", "start_ms", "start, the driver's time included (ms)", lambda ours, _: ours < 20),
    ("cycle", "stop_ms", "stop, the driver's time included (ms)", lambda ours, _: ours < 20),
    ("stream", "sent_mb", "8 devices at 25 MB/s: sent (MB)", None),
    ("stream", "lost_bytes", "  bytes lost", lambda ours, _: ours == 0),
    ("overload", "sent_mb", "the same beside 8 busy loops a core: sent (MB)", None),
    ("overload", "sending_s", "  in so many seconds", None),
    ("overload", "lost_mb", "  lost (MB)", lambda ours, peer: ours <= (peer or 0)),
    ("overload", "peak_mib", "  resident at the peak (MiB)", None),
    ("kill", "host_ms", "after SIGKILL, at worst: host data lost (ms)", lambda ours, _: ours <= 200),
    ("kill", "device_ms", "  device data lost (ms)", lambda ours, _: ours <= 200),
    ("load", "percent", "20,000 operators a second (% of a core)", lambda ours, _: ours < 2),
    ("load", "calls_percent", "  in report calls", None),
    ("load", "threads_percent", "  in the collector's threads", None),
]


def stored_bytes(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(f"PROF_*/*/data/{pattern}") if path.suffix != ".done")


def measure_kills(folder, environment):
    """Kills a job that runs a kernel each millisecond, at instants spread over the collector's beat."""
    worst = {"host_ms": 0, "device_ms": 0}
    for attempt in range(10):
        output = folder / str(attempt)
        verbs = ["init", "device=0", f"acl-init={output}", "acl-config=0x847:1:0", "acl=Start", "tick"]
        command = [BUILD / "tests/apps/scripted", *verbs]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as job:
            ticks = [int(job.stdout.readline()) for _ in range(400 + 11 * attempt)]
            job.kill()
            ticks += map(int, job.stdout)
        for key, pattern, size in (("host_ms", "*node_basic_info.*", 64), ("device_ms", "stars_soc.data.*", 128)):
            kept = min(stored_bytes(output, pattern) // size, len(ticks) - 1)
            worst[key] = max(worst[key], (ticks[-1] - ticks[kept]) / 1e6)
    return worst


@contextmanager
def overloaded_cores():
    """Busy loops on the cores that this process may use. Each ends by itself if this process is killed."""
    loop = ["sh", "-c", 'while kill -0 "$PPID"; do :; done']
    with ExitStack() as rivals:
        for _ in range(RIVALS_PER_CORE * len(os.sched_getaffinity(0))):
            rivals.callback(rivals.enter_context(subprocess.Popen(loop, stderr=subprocess.DEVNULL)).kill)
        yield


def environment_for(library, sim):
    return {
        **os.environ,
        "LD_PRELOAD": str(library),
        "LD_LIBRARY_PATH": f"{BUILD / 'lib/sim/driver'}:{library.parent}:{BUILD / 'lib/sim'}",
        "NPUPROF_SIM": sim,
    }


def run_scenario(scenario, folder, seconds, environment):
    command = [BUILD / "tests/apps/collector_bench", scenario, folder, str(seconds)]
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    if not stored_bytes(folder, "*"):
        library = environment["LD_PRELOAD"]
        sys.exit(f"collector: {library} stored nothing in the {scenario} scenario; are its libraries beside it?")
    return {words[0]: float(words[1]) for words in map(str.split, output.splitlines()) if len(words) == 2}


def measure_stream(scenario, library, folder, seconds, sim):
    """The driver's log says what the devices sent."""
    environment = environment_for(library, f"chip=910,devices=8,log={folder}/log,{sim}")
    figures = run_scenario(scenario, folder, seconds, environment)
    stops = (line for line in (folder / "log").read_text().splitlines() if line.startswith("stop"))
    sent = sum(int(line.split("sent=")[1].split()[0]) for line in stops if " channel=45 " in line)
    lost = sent - stored_bytes(folder, "hwts.data.*")
    return {**figures, "sent_mb": sent / 1e6, "lost_bytes": lost, "lost_mb": lost / 1e6}


def measure_in(folder, scenario, library, arguments):
    if scenario == "stream":
        return measure_stream(scenario, library, folder, arguments.stream_seconds, "raw=45,raw-mbps=25")
    if scenario == "overload":
        with overloaded_cores():
            return measure_stream(scenario, library, folder, arguments.overload_seconds, "")
    environment = environment_for(library, "chip=910b")
    if scenario == "kill":
        return measure_kills(folder, environment)
    figures = run_scenario(scenario, folder, arguments.seconds, environment)
    if scenario == "burst":
        figures["lost"] = figures["reported"] - stored_bytes(folder, "aging.api_event.*") // API_BYTES
    elif scenario == "load":
        figures["percent"] = figures["calls_percent"] + figures["threads_percent"]
    return figures


def measure(scenario, library, arguments):
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        return measure_in(Path(name), scenario, library, arguments)


def cell(value):
    if value is None:
        return " " * 12
    decimals = 0 if value >= 1000 or value == int(value) else 2
    return f"{value:>12,.{decimals}f}"


def main(argv):
    """Prints the table. Returns 1 if a target was missed."""
    scenarios = list(dict.fromkeys(row[0] for row in FIGURES))
    parser = argparse.ArgumentParser(prog="collector", description=__doc__)
    parser.add_argument("--peer", type=Path, help="another collector's libprofapi.so, with its libraries beside it")
    parser.add_argument("--only", choices=scenarios, action="append", help="run this scenario; may be repeated")
    parser.add_argument("--seconds", type=int, default=5, help="of the idle and load scenarios (5)")
    parser.add_argument("--stream-seconds", type=int, default=20, help="of the stream, which writes 200 MB/s (20)")
    parser.add_argument("--overload-seconds", type=int, default=10, help="of the stream on overloaded cores (10)")
    parser.add_argument("--folder", help="where captures are written and removed (the temporary folder)")
    arguments = parser.parse_args(argv)

    print(f"{'collector':<46}{'npuprof':>12}{'peer':>12}{'peer/ours':>12}  target")
    missed = False
    for scenario in arguments.only or scenarios:
        ours = measure(scenario, BUILD / "lib/libnpuprof_collector.so", arguments)
        peer = measure(scenario, arguments.peer.resolve(), arguments) if arguments.peer else {}
        for _, key, title, target in (row for row in FIGURES if row[0] == scenario):
            met = target is None or target(ours[key], peer.get(key))
            missed |= not met
            ratio = peer[key] / ours[key] if key in peer and ours[key] > 0 else None
            verdict = ""
            if target:
                verdict = "met" if met else "MISSED"
            print(f"{title:<46}{cell(ours[key])}{cell(peer.get(key))}{cell(ratio)}  {verdict}".rstrip(), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
