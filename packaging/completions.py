"""The tables that complete the templates jitsight.bash and jitsight.zsh."""
import re
import shlex

from command_help import Command, Row

KIND_OF_VALUE = {"FILE": "files", "OUT": "files", "PATH": "files", "DIR": "folders", "PID": "pids",
                 "PID[,PID]": "pids"}
ZSH_ACTIONS = {"files": "_files", "folders": "_files -/", "pids": "_sequence _pids", "nothing": " "}


def choices(command: Command, option: Row) -> list[str]:
    """They are spelled "a|b", or fill a block such as "Formats:", or stand alone in a list in the option's text."""
    if "|" in option.value:
        return option.value.split("|")
    for block in command.blocks:
        if block.text.upper() == f"{option.value}S:":
            return [row.term for row in block.rows]
    pieces = re.split(r"[,;:] | or ", re.sub(r" \(.*?\)", "", option.text))
    words = [piece for piece in pieces if re.fullmatch(r"[a-zA-Z][\w-]*", piece)]
    return words if len(words) > 1 else []


def value_kind(command: Command, option: Row) -> list[str]:
    if option.value in KIND_OF_VALUE:
        return [KIND_OF_VALUE[option.value]]
    words = choices(command, option)
    return ["words", *words] if words else ["nothing"]


def operand_kind(command: Command) -> str:
    if any(row.term.startswith("-- ") for row in command.rows):
        return "command"
    if command.usages[0].rstrip("]").endswith("PID"):
        return "pids"
    return "nothing" if re.fullmatch(r"jitsight \w+( \[--\w+])*", command.usages[0]) else "files"


def options(command: Command) -> list[Row]:
    return [row for row in command.rows if row.flags]


def bash_script(template: str, commands: list[Command]) -> str:
    table = {"commands": [command.name for command in commands]}
    for command in commands:
        table[f"{command.name} operands"] = [operand_kind(command)]
        table[f"{command.name} flags"] = [flag for option in options(command) for flag in option.flags]
        table |= {f"{command.name} {flag}": value_kind(command, option)
                  for option in options(command) if option.value for flag in option.flags}
    return template.replace("@TABLE@", "\n".join(f"\t{shlex.quote(key)}) echo {shlex.quote(' '.join(words))} ;;"
                                                 for key, words in table.items()))


def zsh_specs(command: Command) -> list[str]:
    specs = []
    for option in options(command):
        kind, *words = value_kind(command, option)
        action = f"({' '.join(words)})" if words else ZSH_ACTIONS[kind]
        name = option.value.replace(":", "\\:")
        text = re.sub(r"([][\\])", r"\\\1", re.split(r"[;.] (?![^(]*\))", option.text)[0])
        for flag in option.flags:
            joint = "=" if flag.startswith("--") else "+"
            specs.append(f"*{flag}{joint}[{text}]:{name}:{action}" if option.value else f"{flag}[{text}]")
    operands = {"command": "(-)*::command:_normal", "pids": ":PID:_pids", "files": "*:FILE:_files"}
    kind = operand_kind(command)
    return specs if kind == "nothing" else [*specs, operands[kind]]


def zsh_script(template: str, commands: list[Command]) -> str:
    names = "\n".join("\t" + shlex.quote(f"{command.name}:{command.summary}") for command in commands)
    cases = "\n".join(f"{command.name})\n\t_arguments -s -S \\\n\t\t"
                      + " \\\n\t\t".join(map(shlex.quote, zsh_specs(command))) + " ;;" for command in commands)
    return template.replace("@COMMANDS@", names).replace("@CASES@", cases)
