"""Real web servers on a loopback port, and their load."""
import json
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import pytest

from harness import (ROOT, TIMEOUT, WORKLOADS, children_of, cpu_seconds, matrix, need, start_recorder, stop_recorder,
                     wait_until)

WORKERS = 2
SOURCES = WORKLOADS / "services"
SPRING_JARS = [Path(f"/usr/share/java/{name}.jar") for name in (
    "servlet-api", "commons-logging", "jackson-annotations", "jackson-core", "jackson-databind",
    *(f"jetty9-{part}" for part in ("http", "io", "security", "server", "servlet", "util")),
    *(f"spring3-{part}" for part in ("aop", "beans", "context", "core", "expression", "web", "web.servlet")))]

# Every shop in SOURCES has these routes. Only /orders calls the planted function.
HEADERS = {"Authorization": "Bearer customer7", "Content-Type": "application/json"}
VISIT = [("GET", "/products?q=tea"), ("GET", "/products/7"), ("GET", "/orders"), ("GET", "/products/212"),
         ("POST", "/checkout", json.dumps({"items": [{"id": 7, "count": 2}, {"id": 212, "count": 1}]}).encode())]


def start_server(work, *command, workers=WORKERS):
    """Gives the master and its port."""
    master = work.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                        env={"PYTHONDONTWRITEBYTECODE": "1"})
    output = ""
    while not (found := re.search(r"http://127.0.0.1:(\d+)", output)):
        line = master.stdout.readline()
        assert line, f"the server ended: {output}"
        output += line
    wait_until(lambda: len(children_of(master.pid)) == workers, "the workers to start")
    return master, int(found[1])


def start_gunicorn(work, *options, folder=WORKLOADS, module="django_shop"):
    pytest.importorskip("django")
    return start_server(work, need("gunicorn"), "--bind", "127.0.0.1:0", "--workers", WORKERS, "--preload", *options,
                        "--pythonpath", folder, module)


def start_puma(work):
    return start_server(work, need("puma"), "--bind", "tcp://127.0.0.1:0", "--workers", WORKERS, "--threads", 4,
                        "--preload", "--environment", "production", WORKLOADS / "rack_shop.ru")


def start_django(work):
    return start_gunicorn(work, folder=SOURCES / "django", module="teashop.wsgi")


def start_express(work):
    if not (ROOT / "node_modules/express").exists():
        pytest.skip("express is not installed; run make node_modules")
    return start_server(work, need("node"), SOURCES / "express/server.js", workers=0)


def start_spring(work):
    if not matrix("jdk") or not all(jar.exists() for jar in SPRING_JARS):
        pytest.skip("Spring is slow to warm up; `make matrix` installs and runs it")
    class_path = ":".join(map(str, [*SPRING_JARS, "classes"]))
    work.run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-cp", class_path, "-d", "classes",
             *SOURCES.glob("spring/teashop/*.java"))
    return start_server(work, need("java"), "-cp", class_path, "teashop.Main", workers=0)


def server_seconds(master):
    return sum(map(cpu_seconds, [master.pid, *children_of(master.pid)]))


def send(port, requests):
    """Sends each (method, path[, body]), four at a time. Gives the headers and the body of each reply."""
    def exchange(request):
        with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
            connection.request(*request, headers=HEADERS)
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200, f"{request}: {body}"
            return response.headers, body

    with ThreadPoolExecutor(4) as clients:
        return list(clients.map(exchange, requests))


def load_cart(port, requests):
    """For django_shop.py and rack_shop.ru. Gives the CPU time that the server says its hot function took."""
    return sum(float(body) for _, body in send(port, [("GET", "/cart")] * requests))


def load_shop(port, requests):
    """The same for a shop in SOURCES, and its planted function."""
    return sum(float(headers.get("Planted-Seconds", 0)) for headers, _ in send(port, islice(cycle(VISIT), requests)))


@dataclass
class Service:
    """A shop with one slow function, which spends nearly all its time in the libraries that it calls."""
    start: Callable
    planted: str
    warm_up: int  # Requests before the recording.
    requests: int

    def start_warm(self, work):
        master, port = self.start(work)
        load_shop(port, self.warm_up)
        return master, port

    def record(self, work, *arguments):
        """Records it under load into jitsight.rec. Gives the planted function's share by the server's clocks."""
        master, port = self.start_warm(work)
        recorder = start_recorder(work, "-p", master.pid, *arguments)
        before = server_seconds(master)
        true_share = load_shop(port, self.requests) / (server_seconds(master) - before)
        stop_recorder(recorder)
        return true_share


# Node has no clock for one thread, so the time of the planted function is right only once the compiler is mostly idle.
SERVICES = {
    "express": Service(start_express, "formatOrders", warm_up=4000, requests=2500),
    "django": Service(start_django, "parse_dates", warm_up=50, requests=3000),
    "spring": Service(start_spring, "teashop.Shop.redactNotes", warm_up=35000, requests=7500),
}
