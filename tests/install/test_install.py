"""Installs a copy of the checkout in each way, removes the copy and its build, and uses what was installed."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, one, run
from installations import (
    JOB,
    OPERATORS,
    VERSION,
    check_commands,
    check_export,
    check_libraries,
    check_program,
    check_python,
    outside,
    pip_install,
    unpack,
)

CONSUMER = Path(__file__).parent / "consumer"
# Unoptimised, since there are three builds.
QUICK = ["-GNinja", "-DCMAKE_BUILD_TYPE=None"]


def make_repository(folder):
    """Of the working tree, so that what is not committed yet is tested too."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Copy"]:
        outside("git", *command, cwd=folder)
    return f"file://{folder}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    source, build = folder / "source", folder / "build"
    make_repository(source)
    outside("cmake", "-S", source, "-B", build, *QUICK, "-DNPUPROF_TESTS=OFF")
    outside("cmake", "--build", build, "--target", "all", "npuprof_standalone")
    outside("cmake", "--install", build, "--prefix", folder / "first")
    outside("cpack", "-B", folder, cwd=build)
    outside(sys.executable, source / "tools/package/backend.py", build, folder)
    shutil.copy(build / "standalone/npuprof", folder / "single")
    outside("cmake", build, "-DNPUPROF_SHADOW_MSPROF=ON", "-DCMAKE_INSTALL_LIBDIR=lib/x86_64-linux-gnu")
    outside("cmake", "--build", build)
    outside("cmake", "--install", build, "--prefix", folder / "shadowing")
    for gone in source, build, folder / "_CPack_Packages":
        shutil.rmtree(gone)
    (folder / "first").rename(folder / "moved")
    return folder


@pytest.fixture
def prefix(made):
    return made / "moved"


@pytest.fixture
def capture(prefix, tmp_path):
    outside(prefix / "bin/npuprof", "record", "-o", tmp_path, "--", prefix / "bin/npuprof-sim", *JOB)
    return one(tmp_path, "PROF_*")


def test_an_installation_works_after_it_is_moved(prefix, tmp_path):
    check_commands(prefix / "bin", tmp_path)
    check_libraries(prefix / "lib")


def test_no_library_with_the_name_of_a_real_one_is_where_the_loader_looks(prefix):
    assert {path.name.split(".")[0] for path in (prefix / "lib").glob("*.so*")} == {
        "libnpuprof_collector",
        "libnpuprof_parser",
    }


def test_msprof_is_in_bin_on_request(made, tmp_path):
    programs = made / "shadowing/bin"
    outside(programs / "msprof", f"--output={tmp_path}/msprof", programs / "npuprof-sim", *JOB)
    check_export(tmp_path / "msprof")
    check_program(programs / "npuprof", programs / "npuprof-sim", tmp_path)


def test_the_tarball(made, tmp_path):
    check_commands(unpack(one(made, "*.tar.gz"), tmp_path) / "bin", tmp_path)


def test_the_debian_package(made, tmp_path):
    package = one(made, "*.deb")
    fields = outside("dpkg-deb", "--field", package).stdout
    assert f"Version: {VERSION}\n" in fields and re.search(r"^Depends: .*libc6.*libjansson4", fields, re.M)
    outside("dpkg-deb", "--extract", package, tmp_path)
    check_commands(tmp_path / "usr/bin", tmp_path)


def test_the_single_file_unpacks_its_collector_and_mends_it(made, prefix, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    check_program(made / "single", prefix / "bin/npuprof-sim", tmp_path / "first", cache)
    one(tmp_path, "cache/npuprof/*/lib/*").write_bytes(b"cut")
    check_program(made / "single", prefix / "bin/npuprof-sim", tmp_path / "second", cache)
    assert "XDG_CACHE_HOME" in outside("env", "-i", made / "single", "env", status=1).stderr
    assert "no msprof" in outside(made / "single", "env", "--msprof", env=cache, status=1).stderr


def check_consumer(program, capture, folder, env=None):
    assert outside(program, capture, folder / "out", env=env).stdout == f"{VERSION}: {OPERATORS} operators\n"
    assert one(folder, "out/op_summary_*.csv")


def test_find_package(prefix, capture, tmp_path):
    outside("cmake", "-S", CONSUMER, "-B", tmp_path / "build", *QUICK, f"-DCMAKE_PREFIX_PATH={prefix}")
    outside("cmake", "--build", tmp_path / "build")
    check_consumer(tmp_path / "build/consumer", capture, tmp_path)


@pytest.mark.parametrize("libraries", ["moved/lib", "shadowing/lib/x86_64-linux-gnu"])
def test_pkg_config(made, capture, tmp_path, libraries):
    query = ["pkg-config", "--cflags", "--libs", "npuprof-collector", "npuprof-parser"]
    flags = outside(*query, env={"PKG_CONFIG_PATH": str(made / libraries / "pkgconfig")}).stdout.split()
    outside("cc", "-std=c99", "-Wall", "-Werror", CONSUMER / "consumer.c", "-o", tmp_path / "consumer", *flags)
    check_consumer(tmp_path / "consumer", capture, tmp_path, {"LD_LIBRARY_PATH": str(made / libraries)})


def test_fetch_content(tmp_path):
    url, build = make_repository(tmp_path / "source"), tmp_path / "build"
    outside("cmake", "-S", CONSUMER, "-B", build, *QUICK, f"-DNPUPROF_URL={url}")
    shutil.rmtree(tmp_path / "source")
    outside("cmake", "--build", build)
    programs = build / "_deps/npuprof-build/bin"
    capture = check_program(programs / "npuprof", programs / "npuprof-sim", tmp_path)
    check_consumer(build / "consumer", capture, tmp_path)


def test_the_collector_keeps_to_its_own_jansson_and_zstd(prefix, tmp_path):
    """The application's copies come first in the search order, and the loader logs whose symbols each file gets."""
    collector = prefix / "lib/libnpuprof_collector.so.0"
    preload = f"LD_PRELOAD=libjansson.so.4:libzstd.so.1:libprotobuf-c.so.1:{collector}"
    job = ["env", preload, "LD_BIND_NOW=1", "LD_DEBUG=bindings", prefix / "bin/npuprof-sim", *JOB]
    log = outside(prefix / "bin/npuprof", "record", "-o", tmp_path, "--compress=on", "--", *job).stderr
    check_export(tmp_path)
    bound = re.findall(
        r"binding file \S*?([\w-]+)\.so\S* \[0\] to \S*?([\w-]+)\.so\S* \[0\]: normal symbol .(\w+)", log
    )
    assert any(binding[:2] == ("libruntime", "libjansson") for binding in bound)
    taken = {source for user, source, _ in bound if user == "libnpuprof_collector"}
    assert "libc" in taken and not taken & {"libjansson", "libzstd", "libprotobuf-c"}


def test_the_wheel(made, tmp_path):
    pip_install(sys.executable, tmp_path / "environment", one(made, "*.whl"))
    check_python(tmp_path / "environment", tmp_path)
    assert (tmp_path / "environment/share/man/man1/npuprof.1").is_file()


def test_pip_builds_a_git_url(tmp_path):
    url = make_repository(tmp_path / "source")
    pip_install(sys.executable, tmp_path / "environment", f"git+{url}", {"CMAKE_ARGS": " ".join(QUICK)})
    shutil.rmtree(tmp_path / "source")
    check_python(tmp_path / "environment", tmp_path)


def help_of(prefix, *words):
    return outside(prefix / "bin/npuprof", *words, "--help").stdout


def commands_of(prefix):
    commands = re.findall(r"^  (\w+) ", help_of(prefix), re.M)
    assert {"record", "export"} <= set(commands)
    return commands


def flags_in(text):
    return set(re.findall(r"^ {2,7}(?:-\w, )?(--[\w-]+)", text, re.M))


def test_man_pages_have_every_flag(prefix):
    helps = {command: help_of(prefix, command) for command in commands_of(prefix)}
    helps["msprof"] = outside(prefix / "lib/npuprof/bin/msprof", "--help").stdout
    for command, text in helps.items():
        page = outside("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / f"share/man/man1/npuprof-{command}.1")
        assert page.stderr == "" and flags_in(text) and flags_in(text) <= flags_in(page.stdout)


def test_bash_completes_commands_flags_and_values(prefix):
    def offers(*words):
        script = 'source "$0"; COMP_WORDS=(npuprof "$@") COMP_CWORD=$#; _npuprof; echo "${COMPREPLY[@]}"'
        return set(
            outside("bash", "-c", script, prefix / "share/bash-completion/completions/npuprof", *words).stdout.split()
        )

    assert offers("") == {*commands_of(prefix), "--help"}
    for command in commands_of(prefix):
        assert offers(command, "--") == flags_in(help_of(prefix, command))
    assert offers("record", "--when-full", "") == offers("record", "--when-full", "=") == {"drop", "wait"}
    assert offers("record", "--when-full", "=", "w") == {"wait"}
    assert offers("export", "") == offers("record", "--", "./train", "--") == set()


def test_zsh_completes_a_flag_and_its_value(prefix, tmp_path):
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -fi
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; npuprof() { echo \"<\$*>\" > $2; exit }"
        zpty -w shell $'npuprof reco\t--when-f\tw\t'
        zpty -r shell > /dev/null
    """
    outside(
        "zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions", tmp_path / "line", status=None, timeout=120
    )
    assert (tmp_path / "line").read_text() == "<record --when-full=wait>\n"
