"""Real JITs that were given no flags, and one that wrote a jitdump."""
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, need

LUA = """
local function hot(n) local s = 0; for i = 1, n do s = (s * 31 + i) % 1000003 end; return s end
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
while os.clock() < 1 do hot(100000); fib(22) end
"""

PYTHON = """
import time
def hot(n):
    s = 0
    for i in range(n):
        s = (s * 31 + i) % 1000003
    return s
while time.process_time() < 1:
    hot(100000)
"""


def generated(stack):
    return [frame for frame in stack if frame.startswith("[jit ")]


def test_pcre2_patterns_stay_apart_under_their_callers(work):
    stacks = work.record("--", work.compile("pcre2_churn.c", "-O2", "-lpcre2-8"), 16, 100)
    assert stacks.share(lambda s: "main" in s) > 0.95

    # Patterns may share a helper, but the function that C calls is each one's own.
    entries = [{generated(s)[0] for s in stacks if f"via_{k}" in s and generated(s) and "[unnamed]" not in s
                and not any(frame.startswith("[ambiguous") for frame in s)} for k in range(4)]
    assert [len(names) for names in entries] == [1, 1, 1, 1] and len(set.union(*entries)) == 4


def unknown_luajit(work):
    """A copy that its reader does not know: the symbol has another name, and two loads have changed places."""
    first, second = bytes.fromhex("4c8b69f8"), bytes.fromhex("4c8b21")
    original, copy = Path(need("luajit")).read_bytes(), work.path / "unknown"
    copy.write_bytes(original.replace(b"luaJIT_setmode", b"unknown_symbol").replace(first + second, second + first))
    copy.chmod(0o755)
    return copy


# PyPy's main has no symbol, so its caller stands for it.
@pytest.mark.parametrize("program, flag, source, root", [(unknown_luajit, "-e", LUA, "main"),
                                                         (lambda _: need("pypy3"), "-c", PYTHON, "__libc_start_main")],
                         ids=["luajit", "pypy"])
def test_traces_reach_main(work, program, flag, source, root):
    stacks = work.record("--read-only", "--", program(work), flag, source)
    assert stacks.share(generated) > 0.3
    assert stacks.where(generated).share(lambda s: root in s) > 0.95


@pytest.mark.parametrize("kind", ["mcjit", "orc"])
def test_gdb_jit_interface_gives_names_lines_and_callers(work, kind):
    bitcode = work.compile("llvm_hot.c", "-O1", "-g", "-fomit-frame-pointer", "-emit-llvm", "-c",
                           compiler=need("clang"))
    stacks = work.record("--", need("lli"), f"--jit-kind={kind}", bitcode)
    hot = stacks.where(lambda s: "jitted_leaf" in s)
    assert stacks.share(lambda s: "jitted_leaf" in s) > 0.4
    assert hot.share(lambda s: s[0] == "_start" and s[s.index("jitted_leaf") - 1] == "main") > 0.95
    assert hot.share(lambda s: "jitted_inline" in s) > 0.2
    assert "// The hot line." in work.jitsight("annotate", "-s", "jitted_leaf").stdout


def test_typescript_with_a_jitdump_reaches_the_root(work):
    work.jitsight("record", "--", need("node"), "--perf-prof", "--interpreted-frames-native-stack",
                  WORKLOADS / "tsc-loop.js", 1, env={"NODE_PATH": str(ROOT / "node_modules")})
    main_thread = work.stacks("--thread", work.info()["processes"][0]["pid"])
    assert main_thread.share(lambda s: not s[0].startswith("[")) > 0.98
    assert main_thread.share(lambda s: "createProgram" in s or "checkSourceFile" in s) > 0.5
