"""Writes man pages and shell completions from the programs' --help, which their command tables feed.

usage: manual.py SHARE_FOLDER PROGRAM_FOLDER [EMULATOR...]
"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Callable, NamedTuple

FLAG = re.compile(r"^ +(?:-(\w), )?--([\w-]+)(?:([ =])(\S+))?(?:  +|\n {8,})(\S.*)$", re.M)
COMMAND = re.compile(r"^  ([a-z]+) +(\S.*)$", re.M)
STATUSES = {
    "0": "Complete.",
    "1": "Failed.",
    "2": "Wrong usage.",
    "3": "Results were written, but data was lost or rejected.",
    "4": "diff found a regression.",
}


class Flag(NamedTuple):
    letter: str
    name: str
    joint: str
    value: str
    help: str

    def choices(self) -> list[str]:
        return self.value.split("|") if re.fullmatch(r"[a-z0-9-]+(\|[a-z0-9-]+)+", self.value) else []


class Page(NamedTuple):
    name: str
    usage: str
    summary: str
    flags: list[Flag]
    commands: dict[str, Page]


def read_page(ask: Callable[..., str], *words: str) -> Page:
    text = ask(*words, "--help")
    usage, summary = text.split("\n\n")[:2]
    names = [name for name, _ in COMMAND.findall(text.partition("\ncommands:\n")[2])]
    flags = [Flag(*found) for found in FLAG.findall(text)]
    commands = {name: read_page(ask, *words, name) for name in names}
    return Page("-".join(words), usage.partition("usage: ")[2], summary, flags, commands)


def roff(text: str) -> str:
    return r"\&" + " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def man_page(page: Page, version: str) -> str:
    lines = [f'.TH {page.name.upper()} 1 "" "{version}"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{roff(page.name)[2:]} \- {roff(page.summary)[2:]}", ".SH SYNOPSIS"]
    lines += [f"{roff(line)}\n.br" for line in page.usage.splitlines()]
    if page.commands:
        lines.append(".SH COMMANDS")
    for command in page.commands.values():
        lines += [".TP", rf"\fB{roff(command.name)}\fR(1)", roff(command.summary)]
    if page.flags:
        lines.append(".SH OPTIONS")
    for flag in page.flags:
        names = f"-{flag.letter}, --{flag.name}" if flag.letter else f"--{flag.name}"
        value = roff(flag.value).replace("|", r"|\:")
        lines += [".TP", rf"\fB{roff(names)}\fR{flag.joint}\fI{value}\fR", roff(flag.help)]
    if page.name == "npuprof":
        lines += [".SH EXIT STATUS", *(f".TP\n.B {status}\n{meaning}" for status, meaning in STATUSES.items())]
        lines += [".PP", "record exits as its program did."]
    else:
        lines += [".SH SEE ALSO", r"\fBnpuprof\fR(1)"]
    return "\n".join([*lines, ".PP", "The manual is in share/doc/npuprof, under the prefix of the installation.", ""])


def bash_completion(program: Page) -> str:
    """Where it offers nothing, bash completes file names."""
    cases = [
        f"    '{name} --{flag.name}') words={shlex.quote(' '.join(flag.choices()))} ;;"
        for name, page in program.commands.items()
        for flag in page.flags
        if flag.value
    ]
    for name, page in program.commands.items():
        flags = " ".join(f"--{flag.name}" for flag in page.flags)
        cases.append(f"    '{name} '*) [[ $word != -* ]] || words='{flags}' ;;")
    cases_text, function = "\n".join(cases), "_" + program.name.replace("-", "_")
    return f"""{function}() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} words=
    [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
    [[ $word != = ]] || word=
    [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
    ((COMP_CWORD > 1)) || words='{" ".join(program.commands)} --help'
    ((COMP_CWORD == 1)) || case "${{COMP_WORDS[1]}} $before" in
{cases_text}
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F {function} {program.name}
"""


def zsh_flag(flag: Flag) -> str:
    text = re.sub(r"([][\\])", r"\\\1", flag.help)
    if not flag.value:
        return shlex.quote(f"--{flag.name}[{text}]")
    action = f"({' '.join(flag.choices())})" if flag.choices() else "_files"
    return shlex.quote(f"*--{flag.name}=[{text}]:{flag.name}:{action}")


def zsh_completion(program: Page) -> str:
    commands = " ".join(shlex.quote(f"{name}:{page.summary}") for name, page in program.commands.items())
    lines = [f"#compdef {program.name}", f"local -a commands=({commands})"]
    lines += ["if ((CURRENT == 2)); then", "    _describe command commands", "    return", "fi"]
    lines += ["shift words", "((CURRENT--))", "case $words[1] in"]
    for name, page in program.commands.items():
        lines.append(f"{name}) _arguments -S {' '.join(map(zsh_flag, page.flags))} '*:file:_files' ;;")
    return "\n".join([*lines, "esac", ""])


def main(share: str, programs: str, *emulator: str) -> None:
    def ask(program: str, *words: str) -> str:
        return subprocess.check_output([*emulator, f"{programs}/{program}", *words], encoding="utf-8")

    version = ask("npuprof", "--version").strip()
    # Under its own name, msprof's page would shadow the vendor's.
    pages = [read_page(ask, "msprof")._replace(name="npuprof-msprof")]
    files = {}
    for program in (read_page(ask, "npuprof-sim"), read_page(ask, "npuprof")):
        files[f"bash-completion/completions/{program.name}"] = bash_completion(program)
        files[f"zsh/site-functions/_{program.name}"] = zsh_completion(program)
        pages += [*program.commands.values(), program]
    files.update({f"man/man1/{page.name}.1": man_page(page, version) for page in pages})
    for name, text in files.items():
        Path(share, name).parent.mkdir(parents=True, exist_ok=True)
        Path(share, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
