"""`ps`, and names in place of pids. Each test has a pid namespace of its own, so it sees only what it started."""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import FOREVER, JITSIGHT, NOBODY, children_of, matrix, need
from runtimes import each

PYTHON_IDLE = "import time\nprint('ready', flush=True)\ntime.sleep(1000)\n"
JAVA_IDLE = """package com.shop;
public class Main {
    public static void main(String[] args) throws Exception { System.out.println("ready"); Thread.sleep(1000000); }
}
"""
NODE_CLUSTER = """const cluster = require('cluster');
let online = 0;
if (cluster.isPrimary) for (const _ of [1, 2]) cluster.fork().on('online', () => ++online == 2 && console.log('ready'));
setInterval(() => {}, 1000);
"""
RUBY_TITLES = """$stdout.sync = true
done, tell = IO.pipe
2.times { |i| fork { $0 = "puma: cluster worker #{i}: 7 [shop]"; tell.write('x'); sleep } }
$0 = 'puma 6.4.0 (tcp://127.0.0.1:9292) [shop]'
done.read(2)
puts 'ready'
sleep
"""
NEW_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


class Namespace:
    def __init__(self, work):
        if subprocess.run([*NEW_NAMESPACE, "true"], capture_output=True).returncode:
            pytest.skip("pid namespaces are not permitted")
        self.work = work
        outer = work.start_ready(*NEW_NAMESPACE, "sh", "-c", "echo ready; exec sleep 1000")
        self.enter = ["nsenter", "-t", children_of(outer.pid)[0], "--pid", "--mount", f"--wdns={work.path}"]

    def start(self, *command):
        """Gives its pid in here."""
        pid, = children_of(self.work.start_ready(*self.enter, *command).pid)
        return int(re.search(r"NSpid:.*\t(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    def write(self, name, text):
        (self.work.path / name).parent.mkdir(exist_ok=True)
        (self.work.path / name).write_text(text)
        return name

    def run(self, *command, **options):
        return self.work.run(*self.enter, *command, **options)

    def jitsight(self, *arguments, **options):
        return self.run(JITSIGHT, *arguments, **options)

    def ps(self, *arguments):
        return {row["pid"]: row for row in json.loads(self.jitsight("ps", "--json", *arguments).stdout)["processes"]}

    def find(self, name):
        return json.loads(self.jitsight("doctor", "--json", "-p", name, status=None).stdout)["pid"]


@pytest.fixture
def inside(work):
    return Namespace(work)


def programs(family, name):
    others = [pytest.param(home / "bin" / name, id=home.name) for home in matrix(family)]
    return [pytest.param(name, id=family), *others]


def described(row):
    return row["runtime"], row["version"], row["name"]


@pytest.mark.parametrize("java", programs("jdk", "java"))
def test_java_goes_by_its_main_class_even_from_an_argument_file(inside, work, java):
    work.run(Path(need(java)).with_name("javac"), "-d", "my classes", inside.write("my classes/Main.java", JAVA_IDLE))
    version = re.search(r'version "([\d._]+)', work.run(java, "-version").stderr)[1]
    arguments = ["-cp", "my classes", "com.shop.Main", "other.jar"]
    if not version.startswith("1.8"):
        arguments = ["@" + inside.write("options", '# Other\n-cp "my cla\\\n  sses" com.shop.Main'), "other.jar"]
    pid = inside.start(java, *arguments)

    assert described(inside.ps()[pid]) == ("HotSpot", version, "com.shop.Main")
    assert [inside.find(name) for name in ("com.shop.Main", "Main", "java")] == [pid] * 3
    inside.jitsight("map", "-o", "map", "-p", "Main")
    assert "Interpreter" in (work.path / "map").read_text()
    for name in "ain", "other.jar":
        assert f"no process is named '{name}'" in inside.jitsight("map", name, status=1).stderr


@pytest.mark.parametrize("node", programs("node", "node"))
def test_a_node_cluster_means_its_primary(inside, work, node):
    pid = inside.start(need(node), "-r", "path", inside.write("srv/server.js", NODE_CLUSTER))
    version = work.run(node, "-p", "process.versions.node").stdout.strip()
    assert [described(row) for row in inside.ps().values()] == [("Node.js", version, "server.js")] * 3
    assert [inside.find(name) for name in ("server.js", "srv/server.js", "node")] == [pid] * 3
    result = inside.jitsight("dump", "server.js")
    assert result.stdout.startswith(f"Process {pid}: ")
    assert result.stderr.split()[-2:] == [str(worker) for worker in inside.ps() if worker != pid]
    assert "2 attached" in inside.jitsight("record", "-p", "server.js", "-d", "0.1").stderr


def test_a_server_that_changes_its_titles(inside, work):
    pid = inside.start(need("ruby"), "-I", "lib", inside.write("start.rb", RUBY_TITLES))
    version = work.run("ruby", "-e", "print RUBY_VERSION").stdout
    rows = inside.ps()
    assert described(rows.pop(pid)) == ("Ruby", version, "puma 6.4.0 (tcp://127.0.0.1:9292) [shop]")
    assert [(row["name"], row["ppid"]) for row in rows.values()] == [
        (f"puma: cluster worker {i}: 7 [shop]", pid) for i in range(2)]
    assert [inside.find(name) for name in ("puma", "shop", "ruby")] == [pid] * 3


def test_a_name_that_fits_unrelated_processes_lists_them(inside):
    first, second = (inside.start(sys.executable, "-X", "utf8", inside.write(f"{folder}/app.py", PYTHON_IDLE))
                     for folder in "ab")
    module = inside.start(sys.executable, "-um", "a.app", "\x1b[2J")
    assert described(inside.ps()[module]) == ("CPython", sys.version.split()[0], "a.app")
    assert [inside.find(name) for name in ("a/app.py", "b/app.py", "a.app")] == [first, second, module]

    *listed, complaint = inside.jitsight("record", "-p", "app.py", status=1).stderr.splitlines()
    assert [line.split()[1:] for line in listed] == [[str(first), "a/app.py"], [str(second), "b/app.py"]]
    assert "2 unrelated processes" in complaint

    header, *_, last = inside.jitsight("ps").stdout.splitlines()
    assert header.split() == ["PID", "PPID", "UID", "RUNTIME", "VERSION", "NAME", "COMMAND"]
    assert last[header.index("NAME"):].split() == ["a.app", "a.app", r"\x1b[2J"]


def test_neither_jitsight_nor_its_shell_matches(inside):
    for name in "jitsight", "sh":
        result = inside.run("sh", "-c", f'"$0" doctor {name}; exit $?', JITSIGHT, status=1)
        assert "no process is named" in result.stderr
    assert inside.find("sleep") == 1
    assert inside.ps() == {}
    assert [described(row) for row in inside.ps("--all").values()] == [("native", None, "sleep")]


def test_containers_and_other_users(inside, work):
    work.open_to_nobody()
    shutil.copy(JITSIGHT, work.path)
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    theirs = inside.start(*as_nobody, sys.executable, "-c", PYTHON_IDLE)
    inside.start(*NEW_NAMESPACE, sys.executable, inside.write("boxed.py", PYTHON_IDLE))

    rows = inside.ps()
    boxed = rows[inside.find("boxed.py")]
    assert (boxed["uid"], rows[theirs]["uid"]) == (os.geteuid(), NOBODY)
    assert boxed["container"] and boxed["runtime"] == "CPython"

    result = inside.run(*as_nobody, "./jitsight", "ps", "--json")
    assert [row["pid"] for row in json.loads(result.stdout)["processes"]] == [theirs]
    assert "not permitted to look at 3 more processes; run as root" in result.stderr


@each("bun", "deno", "dotnet", "erlang", "julia", "luajit", "mono", "php", "pypy")
def test_other_runtimes_are_known_by_their_files(inside, work, runtime):
    pid = inside.start(*runtime.command(work), float(FOREVER))
    row = inside.ps()[pid]
    assert row["runtime"] == runtime.family.name
    assert row["version"] is None if row["runtime"] == "Mono" else re.fullmatch(r"\d[\d.]+", row["version"])
    if row["runtime"] != "Erlang":
        assert Path(row["name"]).stem == runtime.source.stem and inside.find(row["name"]) == pid
