"""Enough of FastCGI to keep a PHP server busy."""
import itertools
import socket
import struct
import threading
from contextlib import contextmanager

BEGIN_REQUEST, PARAMS, STDIN, RESPONDER = 1, 4, 5, 1


def record(kind, content=b""):
    return struct.pack(">BBHHxx", 1, kind, 1, len(content)) + content


def request(port, script, query):
    """The answer, still in its records."""
    variables = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET", "QUERY_STRING": query}
    pairs = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value.encode()) | 1 << 31) + (name + value).encode()
                     for name, value in variables.items())
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(record(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER)) + record(PARAMS, pairs) + record(PARAMS)
                       + record(STDIN))
        return server.makefile("rb").read()


@contextmanager
def load(port, script, clients):
    """Asks for SCRIPT?generation=N, with a new N each time, until the block ends."""
    done, numbers, failures = threading.Event(), itertools.count(), []

    def ask():
        while not done.is_set():
            answer = request(port, script, f"generation={next(numbers)}")
            if b"Content-type" not in answer or b"Status:" in answer:
                failures.append(answer)

    threads = [threading.Thread(target=ask, daemon=True) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures[:1]
