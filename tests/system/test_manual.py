"""The manual keeps up with the program: its list of flags, and its links."""

import re

from harness import ROOT, run

FLAG = re.compile(r"--[a-z][\w-]*")
COLLECTING = {"record", "ctl", "sample"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def flags_in_help(command):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run("npuprof", command, "--help").stdout, re.M)) - {"--help"}


def test_the_page_of_commands_has_every_command_and_flag():
    commands = re.findall(r"^  ([a-z]+) ", run("npuprof", "--help").stdout, re.M)
    overview, flags = (ROOT / "docs/commands.md").read_text().split("\n## ")[:2]
    assert sorted(re.findall(r"^\| `([a-z]+)", overview, re.M)) == sorted(commands)
    documented = {command: set() for command in commands}
    for names, owners in re.findall(r"^\| (`-.*?) \| ([a-z, ]+) \|", flags, re.M):
        for command in owners.split(", "):
            documented[command] |= set(FLAG.findall(names))
    options = set(FLAG.findall((ROOT / "docs/options.md").read_text()))
    for command in commands:
        listed = flags_in_help(command)
        assert documented[command] <= listed, command
        assert listed - documented[command] <= (options if command in COLLECTING else set()), command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_in_the_readme():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
