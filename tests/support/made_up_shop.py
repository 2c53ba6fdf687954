"""The viewer's pages of stacks that a test spells out, and among them those of a small shop."""
import re
from dataclasses import dataclass

import made_up


@dataclass
class Samples:
    """A frame is "NAME FILE:LINE[+OFFSET]", "NAME MODULE", "[MARK]", or the "NAME" of a function of the kernel."""
    count: int
    frames: str  # With semicolons between them.
    thread: str = "shop"
    span: tuple = 0, 10000  # In milliseconds.
    state: str = "running"


def frame_of(text):
    if text.startswith("["):
        return made_up.frame(text, kind="mark")
    name, path, line, offset = re.fullmatch(r"(\S+) ?([^:]*):?(\d*)\+?(\d*)", text).groups()
    kind = "managed" if line else "native" if path else "kernel"
    return made_up.frame(name, path, line or 0, kind=kind, offset=offset or -1)


def record(work, samples, **options):
    stacks = [(each.thread, each.count, map(frame_of, each.frames.split(";")), each.state, 1, each.span)
              for each in samples]
    return made_up.record_stacks(work, *stacks, **options)


def page(work, samples, *options, event="cpu"):
    """Gives the path of the viewer's page, and leaves the recording as jitsight.rec."""
    work.jitsight("export", "-o", "page.html", *options, record(work, samples, event=event))
    return work.path / "page.html"


START = "start /lib/libvm.so"
ROUTE = f"{START};dispatch /srv/node_modules/web/lib/router.js:10"
PARSE = "parse /srv/node_modules/dates/index.js:5"
FIRST_HALF, LAST_HALF = (0, 5000), (5000, 10000)

# 1,000 samples. The slow function, price, spends nearly all of its time in libraries, and only in the last half.
SHOP = [
    Samples(20, f"{ROUTE};handler /srv/orders/views.js:3;price /srv/orders/price.js:7", span=LAST_HALF),
    Samples(130, f"{ROUTE};handler /srv/orders/views.js:3;price /srv/orders/price.js:8;{PARSE}", span=LAST_HALF),
    Samples(250, f"{ROUTE};handler /srv/orders/views.js:3;price /srv/orders/price.js:8;{PARSE};strtod /lib/libc.so.6",
            span=LAST_HALF),
    Samples(60, f"{ROUTE};handler /srv/users/views.js:4", span=FIRST_HALF),
    Samples(40, f"{ROUTE};handler /srv/users/views.js:5;{PARSE}", span=FIRST_HALF),
    Samples(50, f"{ROUTE};handler /srv/users/views.js:6;write /lib/libc.so.6;sys_write", span=FIRST_HALF),
    Samples(150, ROUTE),
    Samples(40, f"{START};poll /lib/libvm.so"),
    Samples(30, f"{START};poll /lib/libvm.so;sys_poll"),
    Samples(10, "[broken];memcpy /lib/libc.so.6"),
    Samples(120, f"{START};mark /lib/libvm.so", thread="ZWorker", span=FIRST_HALF),
    Samples(100, f"{START};schedule_graph /lib/libvm.so", thread="JVMCI", span=FIRST_HALF),
]
