"""Writes the man pages or the completions into FOLDER. Usage: generate.py man|completions FOLDER JITSIGHT"""
import subprocess
import sys
from pathlib import Path

from command_help import Command, read_commands
from completions import bash_script, zsh_script
from man_pages import command_page, overview_page


def template(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def write_man_pages(folder: Path, commands: list[Command]) -> None:
    pages = {f"jitsight-{command.name}.1": command_page(command) for command in commands}
    pages["jitsight.1"] = overview_page(template("jitsight.1.scd"), commands)
    for name, page in pages.items():
        (folder / name).write_bytes(subprocess.check_output(["scdoc"], input=page.encode()))


def write_completions(folder: Path, commands: list[Command]) -> None:
    (folder / "jitsight").write_text(bash_script(template("jitsight.bash"), commands))
    (folder / "_jitsight").write_text(zsh_script(template("jitsight.zsh"), commands))


if __name__ == "__main__":
    what, folder, jitsight = sys.argv[1:]
    {"man": write_man_pages, "completions": write_completions}[what](Path(folder), read_commands(jitsight))
