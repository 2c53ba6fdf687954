"""Man pages, in scdoc's markup."""
import re

from command_help import Block, Command


def escaped(text: str) -> str:
    return re.sub(r"[\\*_+]", r"\\\g<0>", " ".join(text.split()))


def as_line(markup: str) -> str:
    """A leading dot would be a request to roff, and other marks would begin a list or a table."""
    markup = re.sub(r"^\.[a-z.]*", r"_\g<0>_", markup)
    return re.sub(r"^[-#|\[\]:;`]", r"\\\g<0>", markup)


def styled(text: str) -> str:
    """Options and `code` are bold."""
    return as_line(re.sub(r"`([^`]+)`|(?<![\w-])(--?[a-zA-Z][\w-]*)", lambda found: f"*{found[1] or found[2]}*",
                          escaped(text)))


def styled_term(text: str) -> str:
    """What is typed as it stands is bold, and what stands for a value is underlined."""
    return as_line(re.sub(r"(?:[a-zA-Z0-9-]|\\.)+", lambda found: f"_{found[0]}_" if re.fullmatch("[A-Z]+", found[0])
                          else f"*{found[0]}*", escaped(text)))


def paragraphs(block: Block, section: str) -> list[str]:
    is_heading = re.fullmatch(r"[A-Z][a-z ]+:", block.text)
    lead = [f"## {block.text[:-1]}"] if is_heading else [styled(block.text)] if block.text else []
    rows = [f"{styled_term(row.term)}\n\t{styled(row.text)}".rstrip() for row in block.rows]
    return ([] if block.text[:-1].upper() == section else lead) + rows


def command_page(command: Command) -> str:
    *blocks, help_option = command.blocks
    first_option = next((at for at, block in enumerate(blocks) if block.rows), len(blocks))
    parts = [f"jitsight-{command.name}(1)",
             "# NAME", f"jitsight-{command.name} - {styled(command.summary[0].lower() + command.summary[1:])}",
             "# SYNOPSIS", *map(styled_term, command.usages)]
    for section, its_blocks in [("DESCRIPTION", blocks[:first_option]),
                                ("OPTIONS", [help_option, *blocks[first_option:]])]:
        parts.append(f"# {section}")
        parts += [paragraph for block in its_blocks for paragraph in paragraphs(block, section)]
    return "\n\n".join([*parts, "# SEE ALSO", "*jitsight*(1)"]) + "\n"


def overview_page(template: str, commands: list[Command]) -> str:
    entries = (f"*jitsight-{command.name}*(1)\n\t{styled(command.summary)}." for command in commands)
    return template.replace("@COMMANDS@", "\n\n".join(entries))
