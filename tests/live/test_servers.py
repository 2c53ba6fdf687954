"""Attaching to a server by its master: which descendants are taken, and real servers under load."""
import re

import pytest

from frames import in_order, is_whole
from harness import FOREVER, children_of, let_run, need, require_samples, start_recorder, stop_recorder
from services import SERVICES, WORKERS, load_cart, server_seconds, start_gunicorn, start_puma

REQUESTS = 4000  # Chance alone moves the time of 300 by 5%, and slow captures give fewer samples.

# A master with a worker, that worker's own worker, and a helper that runs another program.
FAMILY = f"""
import os, subprocess, time
def work():
    while True:
        sum(range(1000))
helper = subprocess.Popen(["sh", "-c", "while :; do :; done"])
if not os.fork():
    if os.fork():
        print("ready", flush=True)
    work()
time.sleep({FOREVER})
"""


@pytest.mark.parametrize("options, names, words", [
    ([], ["python3"] * 2, "2 attached, 1 left out for running another program; --children"),
    (["--children"], ["python3", "python3", "sh"], "3 attached, 0 left out"),
    (["--no-children"], [], "0 attached, 3 left out"),
], ids=["default", "children", "no-children"])
@pytest.mark.parametrize("sampler", ["perf", "stop"])
def test_takes_the_descendants_that_were_asked_for(work, unstarved, sampler, options, names, words):
    master = work.start_ready("/usr/bin/python3", "-c", FAMILY)
    recorder = start_recorder(work, "-p", master.pid, "--sampler", sampler, *options)
    for child in children_of(master.pid):
        let_run(child, 0.15)
    assert words in stop_recorder(recorder)
    assert sorted(each["name"] for each in work.info()["processes"] if each["pid"] != master.pid) == names
    assert bool(work.stacks().where(lambda s: "work" in s)) == bool(names)


def test_node_cluster(work):
    (work.path / "cluster.js").write_text("""
        const cluster = require('node:cluster');
        function serveForEver() { for (let sum = 0; ; sum++) Math.sqrt(sum); }
        if (cluster.isPrimary) cluster.fork().on('message', () => console.log('ready'));
        else process.send('', serveForEver);
    """)
    master = work.start_ready(need("node"), "cluster.js")
    recorder = start_recorder(work, "-p", master.pid)
    let_run(*children_of(master.pid), 0.4)
    stop_recorder(recorder)
    assert work.stacks().share(lambda s: "serveForEver" in s) > 0.9


@pytest.mark.parametrize("start, calls", [
    (start_gunicorn, ("Arbiter.spawn_worker", "WSGIHandler.__call__", "cart", "work_out_price")),
    (start_puma, ("Puma::Server#process_client", "Rack::ContentLength#call", "Shop#call", "Shop#work_out_price")),
], ids=["gunicorn", "puma"])
def test_hot_function_of_a_server_has_its_share(work, unstarved, start, calls):
    master, port = start(work)
    load_cart(port, 20)
    recorder = start_recorder(work, "-p", master.pid)
    before = server_seconds(master)
    true_share = load_cart(port, REQUESTS) / (server_seconds(master) - before)
    summary = stop_recorder(recorder)
    stacks = work.stacks()
    share = stacks.share(lambda s: in_order(s, *calls))
    print(f"{share:.1%} of {stacks.total()} samples, and {true_share:.1%} by the server's clocks; "
          f"{stacks.share(is_whole):.1%} are whole")
    assert f"{WORKERS} attached" in summary
    require_samples(stacks.total(), 1000)
    assert 0.2 < true_share < 0.9 and share == pytest.approx(true_share, abs=0.05)
    assert stacks.share(is_whole) > 0.95


@pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)
def test_planted_function_of_a_service_has_its_share(work, unstarved, service):
    true_share = service.record(work)
    report = work.report()
    require_samples(report["samples"], 500)
    [planted] = [function for function in report["functions"] if function["name"] == service.planted]
    share = planted["total"] / report["total"]
    print(f"{share:.1%} of {report['samples']} samples, and {true_share:.1%} by the server's clocks")
    assert true_share > 0.1 and share == pytest.approx(true_share, rel=0.3)
    assert planted["self"] < planted["total"] / 5

    rows = [line.split() for line in work.jitsight("report").stdout.splitlines() if re.match(r" +[\d.]+% ", line)]
    [shown] = [row[0] for row in rows[:5] if row[3] == service.planted]
    assert float(shown.rstrip("%")) / 100 == pytest.approx(true_share, rel=0.3)


def test_workers_are_followed_when_they_are_recycled(work):
    master, port = start_gunicorn(work, "--max-requests", 60)
    recorder = start_recorder(work, "-p", master.pid)
    hot_seconds = load_cart(port, REQUESTS)
    stop_recorder(recorder)
    assert len(work.info()["processes"]) > 2 * WORKERS
    sampled_seconds = work.stacks().where(lambda s: "work_out_price" in s).total() / 999
    print(f"{sampled_seconds:.2f} s by samples, and {hot_seconds:.2f} s by the server's clocks")
    assert sampled_seconds == pytest.approx(hot_seconds, rel=0.1)
