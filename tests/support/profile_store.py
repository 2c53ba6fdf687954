"""A profile store on loopback that answers as it is told to, and the decoding of what it was sent."""
import base64
import gzip
import json
import ssl
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.empty_pb2 import Empty

HANG, HANG_UP = "hang", "hang up"


@dataclass
class Request:
    time: float
    path: str
    headers: Message
    body: bytes
    status: object


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, text = store.answer(self.headers)
        store.requests.append(Request(time.monotonic(), self.path, self.headers, body, status))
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
        self.requests, self.script, self.usual = [], [], reply(200)
        self.closing, self.thread = threading.Event(), threading.Thread(target=self.serve_forever, args=[0.02])

    def answer(self, headers):
        return self.script.pop(0) if self.script else self.usual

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
