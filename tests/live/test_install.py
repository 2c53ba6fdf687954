"""What `make install` puts in place. slow/test_packages.py builds and tries the packages themselves."""
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, JITSIGHT, ROOT, Workspace, need
from terminal import Terminal

COMMANDS = re.findall(r"^COMMAND\((\w+)\)", (ROOT / "src/cli/commands.def").read_text(), re.M)
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("installed")) as work:
        work.run(need("meson"), "install", "-C", BUILD, "--no-rebuild", "--destdir", work.path)
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        return Path(f"{work.path}{next(option['value'] for option in options if option['name'] == 'prefix')}")


def flags_in_help(work, command):
    terms = re.findall(r"^ {1,8}(-.*?)(?:  |$| [a-z])", work.jitsight(command, "--help").stdout, re.M)
    return {flag for term in terms for flag in re.findall(r"(?<!\S)--?\w[\w-]*", term)} | {"-h", "--help"}


def bash_offers(work, prefix, *words, preamble=""):
    script = f"""{preamble}
        . {prefix}/share/bash-completion/completions/jitsight
        COMP_WORDS=(jitsight {shlex.join(words)}) COMP_CWORD={len(words)} COMP_LINE="${{COMP_WORDS[*]}}"
        COMP_POINT=${{#COMP_LINE}}
        _jitsight jitsight {shlex.quote(words[-1])}
        echo "${{COMPREPLY[@]}}"
    """
    return set(work.run("bash", "-c", script).stdout.split())


def test_the_program_its_libraries_and_the_manual_are_installed(work, prefix):
    assert work.run(prefix / "bin/jitsight", "--version").stdout == work.jitsight("--version").stdout
    assert list(prefix.glob("lib*/**/libjitsight.so.1"))
    assert (prefix / "share/doc/jitsight/installing.md").exists()


def test_every_long_option_that_is_parsed_is_in_some_help(work):
    sources = "".join(path.read_text() for path in (ROOT / "src/cli").glob("*.[ch]"))
    parsed = {f"--{name}" for name in re.findall(r'\{ "([\w-]+)", \w+_argument', sources)}
    assert len(parsed) > 40
    assert parsed <= set().union(*(flags_in_help(work, command) for command in COMMANDS))


def test_man_pages_hold_every_word_of_the_help(work, prefix):
    need("scdoc")

    def words_of_page(name):
        shown = work.run(need("man"), "--warnings", "--nh", "-l", prefix / f"share/man/man1/{name}.1",
                         env={"MANWIDTH": "2000", "LC_ALL": "C"})
        assert shown.stderr == ""
        return words(shown.stdout)

    def words(text):
        return set(re.findall(r"[\w-]+", text.lower()))

    assert {f"jitsight-{command}" for command in COMMANDS} <= words_of_page("jitsight")
    for command in COMMANDS:
        assert words(work.jitsight(command, "--help").stdout) - {"usage"} <= words_of_page(f"jitsight-{command}")


def test_completions_know_every_command_and_flag(work, prefix):
    assert set(COMMANDS) <= bash_offers(work, prefix, "")
    zsh_script = (prefix / "share/zsh/site-functions/_jitsight").read_text()
    for command in COMMANDS:
        flags = flags_in_help(work, command)
        assert bash_offers(work, prefix, command, "-") == flags
        case = re.search(rf"^{command}\)$.*? ;;$", zsh_script, re.M | re.S)[0]
        assert set(re.findall(r"^\t\t'\*?(-[\w-]+)", case, re.M)) == flags


@pytest.mark.parametrize("line, offers", [
    ("export -f s", "svg speedscope"),
    ("report --color = a", "auto always"),
    ("record --sampler s", "stop"),
    ("record -e page", "page-faults"),
    ("record -F so", ""),
    ("record -o a : b -o some.", "some.rec"),
    ("report -n 5 so", "some.rec some-folder"),
    ("inject --jit-dir so", "some-folder"),
    ("record -F 99 -- sha256su", "sha256sum"),
    ("record sha256sum --", ""),
    ("help ann", "annotate"),
])
def test_bash_completes_values_and_operands(work, prefix, line, offers):
    (work.path / "some.rec").touch()
    (work.path / "some-folder").mkdir()
    assert bash_offers(work, prefix, *line.split()) == set(offers.split())


def test_bash_completes_a_list_of_pids(work, prefix):
    pid = work.start("sleep", 1000).pid
    assert f"1,{pid}" in bash_offers(work, prefix, "record", "-p", f"1,{pid // 10}")


def test_bash_hands_a_launched_command_to_its_own_completion(work, prefix):
    if not BASH_COMPLETION.exists():
        pytest.skip("bash-completion is not installed")
    preamble = f". {BASH_COMPLETION}; complete -W 'north south' travel"
    assert bash_offers(work, prefix, "record", "--", "travel", "n", preamble=preamble) == {"north"}


def test_zsh_completes_in_a_terminal(work, prefix):
    (work.path / "some.rec").touch()
    shutil.copy(prefix / "share/zsh/site-functions/_jitsight", work.path)
    (work.path / ".zshrc").write_text("fpath=($PWD $fpath); autoload compinit; compinit -u -D; PS1='ready> '")
    terminal = Terminal(work, need("zsh"), "-d", env={"ZDOTDIR": work.path, "PATH": f"{JITSIGHT.parent}:/usr/bin:/bin"})
    terminal.wait_for("ready>")
    for typed, completed in [("expo\t--form\tspee\tso\t", "export --format=speedscope some.rec"),
                             ("record --samp\tst\t-- sha256su\t", "record --sampler=stop -- sha256sum"),
                             *((f"{command} --hel\t", f"{command} --help") for command in COMMANDS)]:
        terminal.press("C-u", f"jitsight {typed}")
        terminal.wait_for(f"ready> jitsight {completed}")
