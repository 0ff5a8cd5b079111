"""Builds the wheel: the Python package, with an installation of npuprof inside it. pip calls this (PEP 517).

To pack a build that exists: backend.py BUILD_FOLDER WHEEL_FOLDER [PLATFORM_TAG]
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r'NPUPROF_VERSION "(.*)"', (ROOT / "include/npuprof/version.h").read_text())[0]
STEM = f"npuprof-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: npuprof
Version: {VERSION}
Summary: An open profiler for Huawei Ascend NPUs
Requires-Python: >=3.8
"""


def cmake(*arguments: str | Path) -> None:
    if not shutil.which("cmake"):
        sys.exit("npuprof is built with cmake, which is not on PATH; docs/install.md lists what the build needs")
    subprocess.run(["cmake", *map(str, arguments)], check=True)


def contents(folder: Path, prefix: str) -> dict[str, tuple[bytes, bool]]:
    """Each file's bytes, and whether it is a program. A wheel can hold no links."""
    files = {}
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or "__pycache__" in path.parts or path.name.endswith(f".so.{VERSION}"):
            continue
        data = path.read_bytes()
        if path.is_symlink() and ".so." not in path.name:
            data = f'#!/bin/sh\nexec "$(dirname "$0")/{os.readlink(path)}" "$@"\n'.encode()
        files[f"{prefix}/{path.relative_to(folder)}"] = data, bool(path.stat().st_mode & stat.S_IXUSR)
    return files


def installed(build: Path, component: str, prefix: str) -> dict[str, tuple[bytes, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        cmake("--install", build, "--strip", "--component", component, "--prefix", folder)
        return contents(Path(folder), prefix)


def pack(build: Path, wheel_folder: Path, platform: str) -> str:
    # The package calls the libraries through ctypes, so it suits every Python.
    tag, info = f"py3-none-{platform}", f"{STEM}.dist-info"
    files = contents(ROOT / "tools/python/npuprof", "npuprof")
    files.update(installed(build, "runtime", "npuprof"))
    files.update(installed(build, "manual", f"{STEM}.data/data"))
    launcher = b"#!python\n" + (ROOT / "tools/package/launcher.py").read_bytes()
    for program in [name for name in files if name.startswith("npuprof/bin/")]:
        files[f"{STEM}.data/scripts/{Path(program).name}"] = launcher, True
    files[f"{info}/METADATA"] = METADATA.encode(), False
    description = f"Wheel-Version: 1.0\nGenerator: npuprof\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{info}/WHEEL"] = description.encode(), False
    record = ""
    for name, (data, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode(), False

    path = wheel_folder / f"{STEM}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, (data, is_program) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def this_platform() -> str:
    return re.sub(r"\W", "_", sysconfig.get_platform())


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """CMAKE_ARGS in the environment adds settings, as with other CMake projects."""
    settings = ["-DCMAKE_BUILD_TYPE=Release", "-DNPUPROF_TESTS=OFF", "-DCMAKE_INSTALL_LIBDIR=lib"]
    settings += [f"-DNPUPROF_PYTHON={sys.executable}", *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as build:
        cmake("-S", ROOT, "-B", build, *settings)
        cmake("--build", build, "--parallel", jobs)
        return pack(Path(build), Path(wheel_directory), this_platform())


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets pip resolve without building."""
    info = Path(metadata_directory, f"{STEM}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(METADATA)
    return info.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    with tarfile.open(path, "w:gz") as archive, tempfile.NamedTemporaryFile("w") as metadata:
        for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
            archive.add(ROOT / name, f"{STEM}/{name}")
        print(METADATA, end="", file=metadata, flush=True)
        archive.add(metadata.name, f"{STEM}/PKG-INFO")
    return path.name


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] if sys.argv[3:] else this_platform()))
