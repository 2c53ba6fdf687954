"""A profile store on loopback, and the decoding of what it was sent.

It answers as it is told to. Otherwise it keeps the rules that were read in the sources of Pyroscope, Parca and the
Collector's exporter for Elasticsearch, with their default limits.
"""
import base64
import gzip
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.empty_pb2 import Empty

HANG, HANG_UP = "hang", "hang up"
BURST, RATE, MAX_SAMPLES = 2 << 20, 4 << 20, 16_000
WEB_PAGE = 200, {"Content-Type": "text/html; charset=utf-8"}, b"<!doctype html><title>Parca</title>"


@dataclass
class Request:
    time: float
    path: str
    headers: Message
    body: bytes
    status: object = None
    kept: list = field(default_factory=list)  # The labels and the gzipped message of each profile that was stored.


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(time.monotonic(), self.path, self.headers, body)
        status, headers, text = store.answer(self.headers) or store.ingest(request)
        request.status = status
        store.requests.append(request)
        if status in (HANG, HANG_UP):
            store.closing.wait(None if status == HANG else 0)
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


def reply(status, text=b"", **headers):
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, text


class Store(ThreadingHTTPServer):
    """Holds its port from the start, but refuses connections until it is opened."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.script, self.usual = [], [], None
        self.allowance, self.allowance_time = BURST, time.monotonic()
        self.closing, self.thread = threading.Event(), threading.Thread(target=self.serve_forever, args=[0.02])

    def answer(self, headers):
        return self.script.pop(0) if self.script else self.usual

    def charge(self, size):
        now = time.monotonic()
        self.allowance, self.allowance_time = min(self.allowance + (now - self.allowance_time) * RATE, BURST), now
        if size > self.allowance:
            return False
        self.allowance -= size
        return True

    def ingest(self, request):
        if request.path == "/api/profiles/writeraw":
            request.kept = [(labels, pprof) for labels, pprofs in parca_series(request) for pprof in pprofs]
            return reply(200, b"{}", Content_Type="application/json")
        if request.path == "/v1development/profiles":
            return self.ingest_otlp(request)
        if not request.path.startswith("/push.v1.PusherService/Push"):
            return WEB_PAGE

        # Each pprof is judged by itself, and one that fails does not undo the others.
        status = 200
        for labels, pprofs in pyroscope_series(request):
            for pprof in pprofs:
                message = gzip.decompress(pprof)
                if not self.charge(len(message)):
                    status = 429
                elif len(fields(message, 2)) > MAX_SAMPLES:
                    status = 400
                else:
                    request.kept.append((labels, pprof))
        return reply(status)

    def ingest_otlp(self, request):
        message = otlp_message(request)
        if fault := otlp_fault(message):
            return reply(400, fault.encode())
        if any(len(fields(profile, 2)) > MAX_SAMPLES for profile in fields(message, 1, 2, 2)):
            return reply(400, b"too many samples")

        # What counts is the pprof that is made of it, in which each sample has its whole stack.
        stacks = [len(stack) for stack in fields(message, 2, 7)]
        if not self.charge(len(message) + sum(stacks[index] for index in fields(message, 1, 2, 2, 2, 1))):
            return reply(429)
        request.kept = [([], request.body)]
        return reply(200)

    def open(self, certificate=None, key=None):
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self.server_activate()
        self.thread.start()
        return self

    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    def __exit__(self, *_):
        self.closing.set()
        if self.thread.is_alive():
            self.shutdown()
        self.server_close()


def fields(message, *numbers):
    """The values of a field of a protobuf message, or of a field within that one, and so on."""
    found = [f.data for f in Empty.FromString(message).UnknownFields() if f.field_number == numbers[0]]
    return [inner for outer in found for inner in fields(outer, *numbers[1:])] if numbers[1:] else found


def packed(message, number):
    varints = re.findall(b"[\x80-\xff]*[\0-\x7f]", b"".join(fields(message, number)))
    return [sum((byte & 0x7f) << 7 * i for i, byte in enumerate(varint)) for varint in varints]


def otlp_frame_types(message):
    """That of each location, or None."""
    strings, attributes = fields(message, 2, 5), fields(message, 2, 6)
    for location in fields(message, 2, 2)[1:]:
        own = {strings[fields(attributes[at], 1)[0]]: fields(attributes[at], 2, 1)[0] for at in packed(location, 4)}
        yield own.get(b"profile.frame.type")


def otlp_fault(message):
    if any(len(packed(sample, 4)) > 1 for sample in fields(message, 1, 2, 2, 2)):
        return "sample values length mismatch"
    return "a location lacks profile.frame.type" if None in otlp_frame_types(message) else None


def pyroscope_series(request):
    """The labels and pprofs of each series. No package has this envelope's schema, so it goes by field numbers."""
    assert request.path.startswith("/push.v1.PusherService/Push")
    assert request.headers["Content-Type"] == "application/proto"
    for series in fields(request.body, 1):
        labels = [(fields(pair, 1)[0].decode(), fields(pair, 2)[0].decode()) for pair in fields(series, 1)]
        yield labels, fields(series, 2, 1)


def parca_series(request):
    assert request.path == "/api/profiles/writeraw" and request.headers["Content-Type"] == "application/json"
    for series in json.loads(request.body)["series"]:
        yield ([(label["name"], label["value"]) for label in series["labels"]["labels"]],
               [base64.b64decode(sample["rawProfile"], validate=True) for sample in series["samples"]])


def otlp_message(request):
    assert request.path == "/v1development/profiles" and request.headers["Content-Type"] == "application/x-protobuf"
    assert request.headers["Content-Encoding"] == "gzip"
    return gzip.decompress(request.body)
