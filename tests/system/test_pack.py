"""Compressed slices and packed captures."""

import io
import json
import shutil
import struct
import tarfile

import pytest
from collecting import OPEN, collect, preloaded, slices
from harness import one, run, table
from simulation import Truth

RLE_BLOCK, BLOCK_BYTES = 1, 128 << 10


def frame(data, zero_blocks=0):
    """A zstd frame of stored blocks, followed by runs of zeros."""
    pieces = [data[at : at + BLOCK_BYTES] for at in range(0, len(data), BLOCK_BYTES)]
    blocks = [(len(piece) << 3).to_bytes(3, "little") + piece for piece in pieces]
    blocks += [(BLOCK_BYTES << 3 | RLE_BLOCK << 1).to_bytes(3, "little") + b"\0"] * zero_blocks
    return struct.pack("<IBB", 0xFD2FB528, 0, 7 << 3) + b"".join(blocks) + b"\1\0\0"


def outputs(capture, folder, **options):
    run("npuprof", "export", capture, "-o", folder, **options)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def capture(tmp_path):
    return collect(tmp_path / "run", *OPEN, "kernels=50:Add")[0]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "deep" / "scratch"
    folder.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert list(folder.parent.glob("**/*")) == [folder]


def test_compressed_slices_give_the_truth(tmp_path):
    job = ("npuprof-sim", "run", "--steps", 50, "--rush", "--truth", tmp_path / "truth")
    run(*job, env=preloaded(tmp_path, compress=True))
    capture = one(tmp_path, "PROF_*")
    stored = slices(capture, "device_0/ffts_profile.data")
    assert len(stored) > 1 and all(path.suffix == ".zst" for path in stored)
    assert (
        stored[0].with_name(stored[0].name + ".done").read_text().startswith(f"filesize:{stored[0].stat().st_size}\n")
    )
    assert stored[0].stat().st_size < 1 << 20
    run("npuprof", "export", capture, "-o", tmp_path / "out")
    names = sorted(row["Op Name"] for row in table(tmp_path / "out", "op_summary"))
    assert names == sorted(task["name"] for task in Truth(tmp_path / "truth").kernels())


@pytest.mark.parametrize(
    "tail, words",
    [
        (frame(b"x" * 64)[:-9], "cut short"),
        (b"not zstd at all", "bad zstd data"),
        (frame(b"", 400), "expands past the limit"),
    ],
    ids=["cut", "garbage", "bomb"],
)
def test_a_damaged_compressed_slice_keeps_its_sound_frames(tmp_path, capture, tail, words):
    (log,) = slices(capture, "device_0/stars_soc.data")
    log.with_name(log.name + ".zst").write_bytes(frame(log.read_bytes()) + tail)
    log.unlink()
    assert words in run("npuprof", "export", capture, "-o", tmp_path / "out", status=3).stderr
    assert len(table(tmp_path / "out", "op_summary")) == 50


def test_a_pack_reads_as_its_capture(tmp_path, capture):
    run("npuprof", "pack", capture.parent, cwd=tmp_path)
    pack = tmp_path / f"{capture.name}.tar.zst"
    first = pack.read_bytes()
    run("npuprof", "export", capture, "--format", "csv,db")
    run("npuprof", "pack", capture, "-o", pack)
    assert pack.read_bytes() == first and pack.stat().st_mode & 0o007 == 0
    assert outputs(pack, tmp_path / "packed") == outputs(capture, tmp_path / "plain")
    assert json.loads(run("npuprof", "check", "--json", pack).stdout)["capture"] == str(pack)
    assert "name an output folder with -o" in run("npuprof", "export", pack, status=1).stderr


@pytest.mark.skipif(not shutil.which("zstd"), reason="tar needs the zstd program")
def test_tar_reads_a_pack(tmp_path, capture):
    run("npuprof", "pack", capture, "-o", tmp_path / "pack")
    assert run("tar", "--zstd", "-xf", "pack", cwd=tmp_path).stderr == ""
    run("diff", "-r", capture, tmp_path / capture.name)


def test_pack_replaces_only_a_pack(tmp_path, capture):
    (tmp_path / "notes").write_text("mine")
    assert "not replaced" in run("npuprof", "pack", capture, "-o", tmp_path / "notes", status=1).stderr
    assert (tmp_path / "notes").read_text() == "mine"
    shutil.copytree(capture, capture.with_name("second"))
    assert "holds 2 captures" in run("npuprof", "pack", capture.parent, cwd=tmp_path, status=1).stderr


def archive(capture, *extra, style=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=style) as tar:
        tar.add(capture, f"./some/{capture.name}")
        for name, kind, target in extra:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    return buffer.getvalue()


@pytest.mark.parametrize("style", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_other_tars_are_read(tmp_path, capture, style):
    (tmp_path / "pack").write_bytes(frame(archive(capture, style=style)))
    assert outputs(tmp_path / "pack", tmp_path / "packed") == outputs(capture, tmp_path / "plain")


def test_a_pack_stays_inside_itself(tmp_path, capture):
    whole, outside = archive(capture), tmp_path / "deep" / "outside"
    huge = tarfile.TarInfo("huge")
    huge.size = 1 << 30
    cases = [
        (frame(archive(capture, ("../../outside", tarfile.REGTYPE, ""))), "points outside the pack"),
        (
            frame(archive(capture, ("some/" + "x" * 120 + "/../../../../outside", tarfile.REGTYPE, ""))),
            "points outside",
        ),
        (frame(archive(capture, (str(outside), tarfile.DIRTYPE, ""))), "points outside the pack"),
        (frame(archive(capture, ("link", tarfile.SYMTYPE, str(tmp_path)))), "is a link or a special file"),
        (frame(archive(capture, ("link", tarfile.LNKTYPE, str(capture / "collector.json")))), "is a link"),
        (frame(archive(capture, ("pipe", tarfile.FIFOTYPE, ""))), "special file"),
        (frame(archive(capture, ("a/" * 40 + "b", tarfile.REGTYPE, ""))), "folders deep"),
        (frame(archive(capture, (f"some/{capture.name}/host/info.json", tarfile.REGTYPE, ""))), "File exists"),
        (frame(huge.tobuf(), 8192), "expands past the limit"),
        (frame(whole[:5000]), "tar archive is cut short"),
        (frame(whole)[:-2], "zstd data is cut short"),
        (frame(b"plain text" * 100), "not a tar archive"),
        (frame(bytes(1024)), "no capture in it"),
    ]
    for content, words in cases:
        (tmp_path / "pack").write_bytes(content)
        message = run("npuprof", "check", tmp_path / "pack", status=1).stderr
        assert message.startswith(f"npuprof: {tmp_path}/pack: ") and words in message and message.count("\n") == 1


def test_an_error_names_the_file_in_the_pack(tmp_path, capture):
    (capture / "host/info.json").write_text("{")
    run("npuprof", "pack", capture, "-o", tmp_path / "pack")
    assert (
        f"{tmp_path}/pack/host/info.json: not valid JSON" in run("npuprof", "check", tmp_path / "pack", status=1).stderr
    )
