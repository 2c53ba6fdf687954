"""record --push, against a stand-in on loopback."""
import base64
import gzip
import os
import time
from collections import Counter
from email.utils import formatdate
from subprocess import PIPE

import pytest

from harness import (JITSIGHT, TIMEOUT, Stacks, build_churn, matrix, need, require_samples, start_recorder,
                     stop_recorder, wait_until)
from jitfiles import PID, PerfData
from production import figure, merge, recordings
from profile_store import (BURST, HANG, HANG_UP, WEB_PAGE, Store, fields, otlp_message, parca_series, pyroscope_series,
                           reply)
from test_exports import otlp_samples, parse_pprof, pprof_samples, read_otlp_by_wire, stacks_of

LABELS = ["--label", "region=eu \"west\"\t1", "--label", "service.name=shop", "--label", "tier=front"]


@pytest.fixture(autouse=True)
def direct(work, monkeypatch):
    if "push" in work.run(JITSIGHT, "--version").stdout:
        pytest.skip("jitsight was built without libcurl")
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name == "JITSIGHT_PUSH_AUTH"]:
        monkeypatch.delenv(name)


@pytest.fixture
def store():
    with Store() as made:
        yield made


@pytest.fixture
def ticker(work):
    """Gives each period a few samples, and costs next to no CPU time."""
    target = work.start(work.compile("faults.c", "-O0"), TIMEOUT * 4000)
    return ["-e", "page-faults", "-c", 16, "--stack-size", 512, "-p", target.pid]


def push_to(store, format_name="pyroscope"):
    return ["--push", store.url, "--push-format", format_name, "--rotate", "100ms"]


def read_series(work, requests, decode=pyroscope_series):
    for request in requests:
        for labels, pprofs in decode(request):
            assert labels == sorted(labels) and len(dict(labels)) == len(labels)
            for pprof in pprofs:
                (work.path / "pprof").write_bytes(pprof)
                yield dict(labels), parse_pprof(work, work.path / "pprof")


def stacks_in(series):
    return sum((stacks_of((frames, sample.value[0]) for sample, frames in pprof_samples(profile))
                for _, profile in series), Stacks())


def stacks_on_disk(work):
    merge(work, recordings(work))
    stacks = Stacks()
    for stack, count in work.stacks().items():
        stacks[tuple(frame.removesuffix("_[k]") for frame in stack)] += count
    return stacks


def assert_each_period_came_once(work, store, summary):
    assert (figure(summary, "dropped"), figure(summary, "left"), figure(summary, "lost")) == (0, 0, 0), summary
    series = list(read_series(work, store.accepted()))
    times = [profile.time_nanos for _, profile in series]
    assert times == sorted(set(times))
    assert sum(sample.value[0] for _, profile in series for sample in profile.sample) == figure(summary, "samples") > 0


@pytest.mark.parametrize("format_name, decode", [("pyroscope", pyroscope_series), ("parca", parca_series)])
def test_a_store_of_pprofs_gets_what_was_recorded(work, store, format_name, decode):
    before_ns = time.time_ns()
    work.jitsight("record", "-o", "out", *push_to(store.open(), format_name), *LABELS, "--",
                  build_churn(work), "--functions", 200)
    series = list(read_series(work, store.requests, decode))
    assert len(store.requests) >= 2 and stacks_in(series) == stacks_on_disk(work)
    work.score("--min-samples", 20, "--min-right", 95)
    assert not recordings(work, "*.unsent.rec")

    labels, profile = series[-1]
    sample_labels = {profile.string_table[label.key] for sample in profile.sample for label in sample.label}
    if format_name == "parca":  # It throws a sample's labels away.
        tiers = Counter()
        for own, pprof in series:
            tiers[own["jitsight_tier"]] += sum(sample.value[0] for sample in pprof.sample)
        assert tiers == {tier["tier"]: tier["self"] for tier in work.report()["tiers"] if tier["self"]}
        assert labels.pop("jitsight_state") == "running" and labels.pop("jitsight_tier") and not sample_labels
    else:
        assert sample_labels == {"jitsight_state", "jitsight_tier"}
    assert labels == {"__name__": "process_cpu", "service_name": "shop", "process_name": "churn", "tier": "front",
                      "host_name": os.uname().nodename, "region": 'eu "west"\\x091',
                      **{name: labels[name] for name in labels.keys() & {"container_id"}}}
    strings = profile.string_table
    assert [(strings[kind.type], strings[kind.unit]) for kind in profile.sample_type][1] == ("cpu", "nanoseconds")
    assert not any("--functions" in text for text in strings), "a command line may hold a secret"

    assert all(before_ns < p.time_nanos < p.time_nanos + p.duration_nanos < time.time_ns() for _, p in series)


def test_a_collector_gets_what_was_recorded(work, store):
    work.jitsight("record", "-o", "out", "--push", store.open().url + "/v1development/profiles", "--rotate", "100ms",
                  *LABELS, "--label", "host_name=box", "--", build_churn(work), "--functions", 200)
    path, by_wire, by_schema = work.path / "otlp", Stacks(), Stacks()
    for request in store.accepted():
        path.write_bytes(otlp_message(request))
        by_wire += read_otlp_by_wire(work, path)
        for resource in fields(path.read_bytes(), 1, 1):
            attributes = [(fields(pair, 1)[0], fields(pair, 2, 1)) for pair in fields(resource, 1)]
            assert len(dict(attributes)) == len(attributes)
            assert [dict(attributes)[key] for key in (b"service.name", b"host.name")] == [[b"shop"], [b"box"]]
        if matrix("otlp"):
            by_schema += stacks_of((sample["frames"], sample["value"]) for sample in otlp_samples(work, path))
    assert by_wire == stacks_on_disk(work)
    require_samples(by_wire.total(), 21)
    assert by_schema == by_wire or not matrix("otlp")


def test_each_program_is_a_series_of_pprofs_that_a_store_takes(work, store):
    faults = work.compile("faults.c", "-O0")
    work.jitsight("record", "-o", "out", "--push", store.open().url + "/", "--push-format", "pyroscope", "-e",
                  "page-faults", "-c", 1, "--stack-size", 512, "--", "sh", "-c",
                  f"for i in 1 2 3 4 5; do {faults} 2000 & done; wait")
    [request] = store.requests
    series = list(read_series(work, [request]))
    assert {labels["service_name"] for labels, _ in series} == {"sh", "faults"}
    assert {labels["__name__"] for labels, _ in series} == {"page_faults"}
    first, second = [profile for labels, profile in series if labels["service_name"] == "faults"]
    assert first.time_nanos + first.duration_nanos == second.time_nanos
    assert stacks_in(series) == stacks_on_disk(work)


@pytest.fixture
def large_period(work):
    """Spools a recording whose pprof is three times Pyroscope's burst. Gives its stacks."""
    data, count = PerfData().start(1).mmap(2, 0x700000, 1 << 20), 3 * BURST // 1000
    for number in range(count):
        data.sample(10 + number * 1_000_000, 0x700000 + 16 * number)
    data.write(work.path)
    (work.path / f"perf-{PID}.map").write_text("".join(f"{0x700000 + 16 * n:x} 10 {n:01000}\n" for n in range(count)))
    (work.path / "out").mkdir()
    work.jitsight("merge", "-o", "out/jitsight-20200101T000000.000Z.unsent.rec", "perf.data")
    return work.stacks("perf.data")


def push_until(work, store, format_name, condition):
    """Its own target is idle, so all that is sent comes from the spool."""
    target = work.start_ready("sh", "-c", "echo ready; read line", stdin=PIPE)
    recorder = start_recorder(work, *push_to(store, format_name), "-e", "emulation-faults", "-p", target.pid,
                              output="out")
    wait_until(condition, "the requests")
    return stop_recorder(recorder)


def stacks_kept(work, store, format_name="pyroscope"):
    stacks, path = Stacks(), work.path / "kept"
    for _, message in (profile for request in store.requests for profile in request.kept):
        path.write_bytes(gzip.decompress(message) if format_name == "otlp" else message)
        stacks += read_otlp_by_wire(work, path) if format_name == "otlp" else stacks_in([({}, parse_pprof(work, path))])
    return stacks


def is_spool_empty(work):
    return lambda: not recordings(work, "*2020*.unsent.rec")


@pytest.mark.parametrize("format_name", ["pyroscope", "parca", "otlp"])
def test_a_large_period_goes_in_paced_requests(work, store, large_period, format_name):
    push_until(work, store.open(), format_name, is_spool_empty(work))
    assert len(store.requests) >= 6 and store.accepted() == store.requests
    assert stacks_kept(work, store, format_name) == large_period


@pytest.mark.parametrize("format_name, status", [("pyroscope", 429), ("otlp", 429), ("otlp", 502), ("otlp", 504)])
def test_only_the_refused_request_is_repeated(work, store, large_period, format_name, status):
    store.script = [None, None, reply(status)]
    push_until(work, store.open(), format_name, is_spool_empty(work))
    assert store.requests[2].body == store.requests[3].body and stacks_kept(work, store, format_name) == large_period


def test_the_next_run_goes_on_in_the_middle_of_a_period(work, store, large_period):
    try:
        os.setxattr(work.path / "perf.data", "user.test", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    store.script = [None, None, reply(429, Retry_After=3000)]
    push_until(work, store.open(), "pyroscope", lambda: len(store.requests) == 3)
    push_until(work, store, "pyroscope", is_spool_empty(work))
    assert stacks_kept(work, store) == large_period


def test_a_web_page_is_no_receipt(work, store, ticker):
    arguments = ["record", "-o", "out", "-d", "200ms", "--rotate", "100ms", "--push-format", "parca", *ticker, "--push"]
    summary = work.jitsight(*arguments, store.open().url + "/wrong").stderr
    assert "answered with a web page; check the URL" in summary and figure(summary, "left") > 0
    assert not any(request.kept for request in store.requests)
    assert figure(work.jitsight(*arguments, store.url).stderr, "left") == 0


def test_spools_while_the_server_is_absent(work, store, ticker):
    recorder = start_recorder(work, *push_to(store), *ticker, output="out")
    wait_until(lambda: len(recordings(work, "*.unsent.rec")) >= 4, "a backlog")
    store.open()
    wait_until(lambda: len(store.requests) >= 5, "the backlog to be sent")
    summary = stop_recorder(recorder)
    assert "next try in" in summary and "takes profiles again" in summary
    assert_each_period_came_once(work, store, summary)


def test_the_next_run_sends_what_is_left(work, store, ticker):
    first = work.jitsight("record", "-o", "out", "-d", "300ms", *push_to(store), *ticker).stderr
    assert figure(first, "left") == figure(first, "recordings") == len(recordings(work, "*.unsent.rec"))
    (work.path / "out/jitsight-20200101T000000.000Z.unsent.rec").write_text("not a recording")
    second = work.jitsight("record", "-o", "out", "-d", "100ms", *push_to(store.open()), *ticker).stderr
    assert "dropped jitsight-20200101" in second and (figure(second, "dropped"), figure(second, "left")) == (1, 0)
    assert stacks_in(read_series(work, store.requests)).total() == figure(first, "samples") + figure(second, "samples")


def test_backs_off_and_loses_nothing(work, store, ticker):
    store.script = [reply(503), reply(HANG_UP), reply(500), reply(404), reply(307, Location=store.url + "/elsewhere")]
    recorder = start_recorder(work, *push_to(store.open()), *ticker, output="out")
    wait_until(store.accepted, "the failures to pass")
    summary = stop_recorder(recorder)
    tries = store.requests[:6]
    assert len({(request.path, request.body) for request in tries}) == 1
    assert tries[5].time - tries[4].time >= 0.2 and tries[5].time - tries[0].time >= 0.375
    assert "answered 404; check the URL" in summary
    assert_each_period_came_once(work, store, summary)


@pytest.mark.parametrize("form", ["seconds", "date", "none"])
def test_honours_429(work, store, ticker, form):
    def answer(_):
        delay = {"seconds": {"Retry_After": 2}, "date": {"Retry_After": formatdate(time.time() + 3, usegmt=True)}}
        return reply(200) if store.requests else reply(429, **delay.get(form, {}))

    store.answer = answer
    recorder = start_recorder(work, *push_to(store.open()), "--rotate", "400ms", *ticker, output="out")
    wait_until(store.accepted, "the second try")
    summary = stop_recorder(recorder)
    assert store.requests[1].time - store.requests[0].time >= (1 if form == "none" else 1.9)
    assert_each_period_came_once(work, store, summary)


def test_does_not_defy_a_429_on_the_way_out(work, store, ticker):
    store.usual = reply(429, Retry_After=3000)
    recorder = start_recorder(work, *push_to(store.open()), *ticker, output="out")
    wait_until(lambda: store.requests, "the first try")
    assert figure(stop_recorder(recorder), "left") >= 1 and len(store.requests) == 1


def test_a_server_that_never_answers_holds_up_neither_sampling_nor_the_exit(work, store):
    store.usual = reply(HANG)
    summary = work.jitsight("record", "-o", "out", *push_to(store.open()), "-e", "page-faults", "-c", 1, "--stack-size",
                            512, "--", work.compile("faults.c", "-O0"), 3000).stderr
    assert len(store.requests) == 1 and "did not answer in time" in summary
    assert stacks_on_disk(work).where(lambda stack: stack[-1] == "touch").total() == 3000
    assert figure(summary, "left") == figure(summary, "recordings") >= 4


def test_counts_what_the_disk_limit_drops(work, store, ticker):
    work.jitsight("record", "-d", "100ms", *ticker)
    padded = (work.path / "jitsight.rec").read_bytes() + bytes(20_000)
    (work.path / "out").mkdir()
    for second in range(20):
        (work.path / f"out/jitsight-20200101T0000{second:02}.000Z.unsent.rec").write_bytes(padded)
    store.usual = reply(503)
    summary = work.jitsight("record", "-o", "out", "-d", 1, "--max-disk", "256K", *push_to(store.open()),
                            *ticker).stderr
    dropped, left = figure(summary, "dropped"), figure(summary, "left")
    assert "raise --max-disk" in summary and dropped == figure(summary, "old") > 10
    assert dropped + left + figure(summary, "sent") == 20 + figure(summary, "recordings")
    assert left == len(recordings(work, "*.unsent.rec"))


@pytest.mark.parametrize("format_name, answers, message", [
    ("pyroscope", [reply(400, b"bad \x1b[2J label\nsecond line")], "400: bad \\x1b[2J label\n"),
    ("parca", [reply(413)], "lower -F"),
    ("pyroscope", [reply(500)] * 5, "answered 500\n"),
    ("otlp", [reply(200, b"\x0a\x0b\x08\x01\x12\x07too old")], "rejected some of it: too old"),
    ("otlp", [reply(500)], "answered 500\n"),
    ("otlp", [reply(401)], "check --push-auth"),
    ("otlp", [WEB_PAGE], "answered with a web page; check the URL"),
], ids=["400", "413", "500", "partial success", "otlp 500", "otlp 401", "otlp to parca"])
def test_drops_a_period_that_the_server_will_never_take(work, store, ticker, format_name, answers, message):
    store.script = list(answers)
    recorder = start_recorder(work, *push_to(store.open(), format_name), *ticker, output="out")
    wait_until(lambda: len(store.requests) > len(answers), "the next period")
    summary = stop_recorder(recorder)
    assert store.requests[len(answers)].body != store.requests[0].body
    assert message in summary and figure(summary, "dropped") == 1
    assert len(recordings(work)) == figure(summary, "recordings"), "it stays on disk"


@pytest.mark.parametrize("text, header", [
    ("s3cret", "Bearer s3cret"),
    ("me:s3cret pass", "Basic " + base64.b64encode(b"me:s3cret pass").decode()),
    ("# ours\r\nAuthorization: Token s3cret\r\n\n", "Token s3cret"),
], ids=["token", "password", "header"])
def test_takes_credentials_from_the_environment_and_keeps_them_from_the_command(work, store, text, header):
    result = work.jitsight("record", "-o", "out", *push_to(store.open()), "-e", "page-faults", "-c", 1,
                           "--stack-size", 512, "--", "env",
                           env={"JITSIGHT_PUSH_AUTH": text + "\nX-Scope-OrgID: team"})
    assert (store.requests[0].headers["Authorization"], store.requests[0].headers["X-Scope-OrgID"]) == (header, "team")
    assert "s3cret" not in result.stdout + result.stderr


def test_reads_a_renewed_token(work, store, ticker):
    store.answer = lambda headers: reply(200 if headers["Authorization"] == "Bearer new" else 401)
    (work.path / "token").write_text("old\n")
    recorder = start_recorder(work, *push_to(store.open()), "--push-auth", "token", *ticker, output="out")
    wait_until(lambda: len(store.requests) >= 2, "two refusals")
    (work.path / "token").write_text("new\n")
    wait_until(store.accepted, "the new token")
    summary = stop_recorder(recorder)
    assert "answered 401; check --push-auth" in summary
    assert_each_period_came_once(work, store, summary)


def test_https_checks_the_certificate(work, store, ticker):
    work.run(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
             "-keyout", "key", "-out", "certificate", "-subj", "/CN=store",
             "-addext", "subjectAltName=IP:127.0.0.1")
    store.open(work.path / "certificate", work.path / "key")
    arguments = ["record", "-o", "out", "-d", "200ms", *push_to(store), *ticker]
    assert "--push-ca names" in work.jitsight(*arguments).stderr and not store.requests
    assert figure(work.jitsight(*arguments, "--push-ca", "certificate").stderr, "left") == 0 and store.accepted()


@pytest.mark.parametrize("arguments, status, message", [
    (["--push", "http://ADDRESS"], 2, "add --push-format"),
    (["--push", "http://ADDRESS", "--push-format", "graphite"], 2, "takes pyroscope"),
    (["--push", "ADDRESS", "--push-format", "otlp"], 2, "takes a URL"),
    (["--push", "ftp://ADDRESS", "--push-format", "otlp"], 2, "takes a URL"),
    (["--push", "http://me:s3cret@ADDRESS/v1development/profiles"], 2, "put it in --push-auth"),
    (["--label", "__name__=x"], 2, "begins with a letter"),
    (["--label", "a="], 2, "NAME=VALUE"),
    (["--label", "a.b=1", "--label", "a_b=2"], 2, "twice"),
    (["--push-auth", "absent"], 1, "cannot read the credentials"),
    (["--push-auth", "."], 1, "regular file"),
    (["--push-auth", "words"], 1, "line 2 of words"),
    (["--push-ca", "absent"], 1, "cannot read the certificates"),
])
def test_explains_a_wrong_call_before_it_starts(work, store, arguments, status, message):
    (work.path / "words").write_text("A: b\nmy s3cret\n")
    arguments = [word.replace("ADDRESS", store.url.removeprefix("http://")) for word in arguments]
    if "--push" not in arguments:
        arguments += push_to(store)
    errors = work.jitsight("record", *arguments, "--", "touch", "ran", status=status).stderr
    assert message in errors and "s3cret" not in errors
    assert [path.name for path in work.path.iterdir()] == ["words"]
