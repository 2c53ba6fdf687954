"""The profiles of the made_up_*.c programs, and names that try to break out of a format."""
import subprocess

from harness import BUILD, TIMEOUT

SOURCE = """\
function run(sum, x) {
  sum += x;
  return step(sum); // <b>not bold</b>
}

function step(n) {
  return n * n;
}
"""

# As a target gives them, and as they must read.
HOSTILE_NAMES = {
    b"</script><script>throw 1</script>": "</script><script>throw 1</script>",
    b"<img src=x onerror=throw(1)><!--": "<img src=x onerror=throw(1)><!--",
    b"]]>&amp;\"'\\": "]]>&amp;\"'\\",
    b"a;b 7": "a;b 7",
    b"two\nlines\x1b[31m": "two\\x0alines\\x1b[31m",
    b"bad\xff\xc3": "bad\\xff\\xc3",
    "größe😀".encode(): "größe😀",
    b"no\xef\xbf\xbfxml": "no\\xef\\xbf\\xbfxml",
    b"0x1234": "0x1234",
    b"f (in lib) + 4": "f (in lib) + 4",
    b"__proto__": "__proto__",
}


def export(work, format_name, *arguments):
    """Gives the path of the file."""
    (work.path / "app.js").write_text(SOURCE)
    path = work.path / f"made_up.{format_name}"
    with path.open("wb") as file:
        subprocess.run([BUILD / "tests/made_up_profile", format_name, *arguments], stdout=file, cwd=work.path,
                       check=True, timeout=TIMEOUT)
    return path


def record_events(work, name="jitsight.rec", *variant):
    with (work.path / name).open("wb") as file:
        subprocess.run([BUILD / "tests/made_up_events", *variant], stdout=file, check=True, timeout=TIMEOUT)
    return name


def frame(name, path="", line=0, first=0, kind="managed", signature="", offset=-1):
    """`kind` is managed, native, kernel, stub or mark.

    With an offset it is in code of 90 nops, 45 from `line` and 45 from the next. 100 more is in another such code.
    """
    return "|".join(map(str, (kind, name, path, first, line, offset, signature)))


def record_stacks(work, *stacks, name="jitsight.rec", event="cpu", command="app", wall_s=1700000000):
    """Each stack is (thread, count, frames), then perhaps "waiting", the periods that a sample stands for, and a span.

    The samples of each are spread over that span of milliseconds, or else over all ten seconds.
    """
    lines = []
    for thread, count, frames, *rest in stacks:
        state, periods, span = *rest, *("running", 1, (0, 10000))[len(rest):]
        lines.append("\t".join(map(str, (thread, count, periods, *span, state, *frames))) + "\n")
    with (work.path / name).open("wb") as file:
        subprocess.run([BUILD / "tests/made_up_stacks", event, command, str(wall_s)], input="".join(lines).encode(),
                       stdout=file, check=True, timeout=TIMEOUT)
    return name
