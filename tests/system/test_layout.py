"""Dependencies between the folders of the source point one way."""

import re
from pathlib import Path

import pytest
from harness import ROOT

# Each folder of the parser includes only those before it.
PARSER_ORDER = ["capture", "decode", "model", "import", "table", "analysis", "ranks", "export", "frameworks", "query"]

# The other top folders that each may include.
ALLOWED = {
    "include": set(),
    "common": set(),
    "channels": {"common"},
    "collector": {"channels", "common"},
    "parser": {"common"},
    "tools": {"collector", "channels", "parser", "common"},
}

OPENS_A_FILE = re.compile(
    r"\b(f?open(at)?|freopen|opendir|l?stat|file_(open|read|create|write)\w*|folder_(list|make|remove)|is_(file|folder)"
    r"|json_(load|dump)_file|json_(object|results)_read|sqlite3_open\w*|gzopen|model_load|captures?_(open|find))\s*\("
)


def sources(root, folder):
    found = sorted((root / folder).rglob("*.[ch]"))
    assert found, f"{folder} has no source"
    return found


def includes(root, source):
    """The files of the tree that a source includes, however it spells their paths."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        for base in (source.parent, root):
            if (base / name).is_file():
                yield (base / name).resolve().relative_to(root.resolve())
                break


def parser_rank(path):
    """Of the files directly in parser/, headers serve every folder, and the library is on top of them all."""
    if len(path.parts) == 2:
        return -1 if path.suffix == ".h" else len(PARSER_ORDER)
    return PARSER_ORDER.index(path.parts[1])


def may_include(source, header):
    top, other = source.parts[0], header.parts[0]
    if header.parts[:2] == ("tools", "sim"):
        return source.parts[:2] == ("tools", "sim")
    if top == other == "parser":
        return parser_rank(header) <= parser_rank(source)
    return other in (top, "include") or other in ALLOWED[top]


def wrong_includes(root, folder):
    return [
        f"{source.relative_to(root)} includes {header}"
        for source in sources(root, folder)
        for header in includes(root, source)
        if not may_include(source.relative_to(root), header)
    ]


def test_every_folder_of_the_parser_has_its_place():
    assert {path.name for path in (ROOT / "parser").iterdir() if path.is_dir()} == set(PARSER_ORDER)


@pytest.mark.parametrize("folder", ALLOWED)
def test_includes_point_one_way(folder):
    assert wrong_includes(ROOT, folder) == []


def test_an_analysis_opens_no_file():
    calls = [
        f"{source.name}: {call[0]}"
        for source in sources(ROOT, "parser/analysis")
        for call in OPENS_A_FILE.finditer(re.sub(r"/\*.*?\*/", "", source.read_text(), flags=re.DOTALL))
    ]
    assert calls == []


@pytest.mark.parametrize(
    ("source", "spelling", "header"),
    [
        ("parser/decode/a.c", "parser/model/b.h", "parser/model/b.h"),
        ("parser/decode/a.c", "../model/b.h", "parser/model/b.h"),
        ("parser/a.h", "parser/capture/b.h", "parser/capture/b.h"),
        ("parser/export/a.c", "collector/b.h", "collector/b.h"),
        ("collector/a.c", "parser/capture/b.h", "parser/capture/b.h"),
        ("common/a.c", "parser/b.h", "parser/b.h"),
        ("tools/cli/a.c", "tools/sim/b.h", "tools/sim/b.h"),
    ],
)
def test_a_wrong_include_is_found(tmp_path, source, spelling, header):
    for name, text in ((source, f'#include "{spelling}"\n'), (header, "")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert wrong_includes(tmp_path, Path(source).parts[0]) == [f"{source} includes {header}"]
