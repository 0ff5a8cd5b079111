"""Checks what `tools/dev release` left in $NPUPROF_RELEASE, against the glibc in $NPUPROF_SYSROOT."""

import os
import platform
import re
import sys
import zipfile
from pathlib import Path

import pytest
from arm.emulate import is_elf, wrap_programs
from harness import one
from installations import (
    JOB,
    check_commands,
    check_export,
    check_libraries,
    check_program,
    check_python,
    needed,
    outside,
    pip_install,
    unpack,
)

RELEASE, SYSROOT = Path(os.environ["NPUPROF_RELEASE"]), Path(os.environ["NPUPROF_SYSROOT"])
NATIVE = RELEASE.name == platform.machine()
GLIBC = {"libc", "libm", "libdl", "libpthread", "librt", "ld-linux-x86-64", "ld-linux-aarch64"}
VIRTUAL_NPU = {"libascend_hal", "libprofapi", "libruntime"}


@pytest.fixture
def prefix(tmp_path):
    return unpack(one(RELEASE, "*.tar.gz"), tmp_path)


def test_everything_needs_only_an_old_glibc(prefix, tmp_path):
    zipfile.ZipFile(one(RELEASE, "*.whl")).extractall(tmp_path / "wheel")
    files = [RELEASE / "npuprof", *filter(is_elf, tmp_path.rglob("*"))]
    assert len(files) == 1 + 2 * 8
    for path in files:
        assert needed(path) <= GLIBC | VIRTUAL_NPU, path
        versions = re.findall(r"Name: GLIBC_(\S+)", outside("readelf", "--version-info", path).stdout)
        assert all([*map(int, version.split("."))] <= [2, 28] for version in versions), (path, versions)
    check_libraries(prefix / "lib")


def test_the_tarball_and_the_single_file(prefix, tmp_path):
    single = tmp_path / "single/npuprof"
    outside("install", "-D", RELEASE / "npuprof", single)
    if NATIVE:
        check_commands(prefix / "bin", tmp_path)
        check_program(single, prefix / "bin/npuprof-sim", tmp_path / "single", {"XDG_CACHE_HOME": str(tmp_path)})
    else:
        wrap_programs(tmp_path, SYSROOT)
        check_commands(prefix / "bin", tmp_path)
        job = [prefix / "bin/npuprof-sim", *JOB]
        outside(single, "record", "-o", single.parent, "--", *job, env={"XDG_CACHE_HOME": str(tmp_path)})
        check_export(single.parent)


@pytest.mark.skipif(not NATIVE, reason="under qemu, every program runs on the old glibc")
def test_recording_and_exporting_on_the_old_glibc(prefix, tmp_path):
    loader = [one(SYSROOT, "lib64/ld-2.28.so"), "--library-path", SYSROOT / "lib64"]
    job = [*loader, prefix / "bin/npuprof-sim", *JOB]
    outside(prefix / "bin/npuprof", "record", "-o", tmp_path, "--export=off", "--compress=on", "--", *job)
    outside(*loader, RELEASE / "npuprof", "export", one(tmp_path, "PROF_*"), "--format=csv,json,db,perfetto")
    check_export(tmp_path)


@pytest.mark.skipif(not NATIVE, reason="there is no Python for that machine")
def test_the_wheel(tmp_path):
    pip_install(sys.executable, tmp_path / "environment", one(RELEASE, "*.whl"))
    check_python(tmp_path / "environment", tmp_path)
