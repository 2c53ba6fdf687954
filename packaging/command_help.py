"""Reads jitsight's --help, from which the man pages and the completions are made, so that they cannot drift."""
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

# "  -o, --output FILE  text". An option that fills its column has only one space before the text.
OPTION_ROW = re.compile(r" +(?P<term>(?P<flags>--?\w[\w-]*(?:, --?\w[\w-]*)*)"
                        r"(?: (?P<value>[A-Z]\S*|\w+(?:\|\w+)+))?)(?: +(?P<text>.*))?")
OTHER_ROW = re.compile(r" +(?P<term>\S+(?: \S+)*)(?:  +(?P<text>.*))?")
DEEPEST_TERM = 8


@dataclass
class Row:
    term: str
    text: str
    flags: list[str] = field(default_factory=list)
    value: str = ""


@dataclass
class Block:
    """Some prose, and the rows that follow it."""
    text: str = ""
    rows: list[Row] = field(default_factory=list)


@dataclass
class Command:
    name: str
    summary: str
    usages: list[str]
    blocks: list[Block]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block.rows]


def parse_row(line: str) -> Row:
    if found := OPTION_ROW.fullmatch(line):
        return Row(found["term"], found["text"] or "", found["flags"].split(", "), found["value"] or "")
    found = OTHER_ROW.fullmatch(line)
    assert found, line
    return Row(found["term"], found["text"] or "")


def parse_blocks(text: str) -> list[Block]:
    blocks: list[Block] = []
    for paragraph in text.strip("\n").split("\n\n"):
        blocks.append(Block())
        for line in map(str.rstrip, paragraph.splitlines()):
            rows, indent = blocks[-1].rows, len(line) - len(line.lstrip())
            if rows and indent > DEEPEST_TERM:
                rows[-1].text = f"{rows[-1].text} {line.lstrip()}".lstrip()
            elif indent:
                rows.append(parse_row(line))
            elif rows:
                blocks.append(Block(line))
            else:
                blocks[-1].text = f"{blocks[-1].text} {line}".lstrip()
    return blocks


def read_commands(jitsight: str) -> list[Command]:
    def help_of(*command: str) -> str:
        return subprocess.check_output([Path(jitsight).resolve(), *command, "--help"], text=True)

    commands = []
    for name, summary in re.findall(r"^  (\w\S*) +(.*)", help_of(), re.M):
        usage, _, body = help_of(name).removeprefix("Usage:").partition("\n\n")
        blocks = [*parse_blocks(body), Block(rows=[parse_row("  -h, --help  show the help")])]
        commands.append(Command(name, summary, [line.strip() for line in usage.splitlines()], blocks))
    return commands
