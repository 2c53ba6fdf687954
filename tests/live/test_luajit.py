"""LuaJIT: Debian's command and library, OpenResty's fork, the builds of the matrix, and programs that embed them."""
import json
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from frames import has_run, in_order, is_rooted, is_whole
from harness import (FOREVER, ORACLES, ROOT, TIMEOUT, WORKLOADS, children_of, cpu_seconds, line_of, matrix, need,
                     need_unpacked, require_samples, slow, start_recorder, stop_recorder, take_priority, wait_until)
from interpreters import FAST, chains, check_calls, tier_share
from runtimes import PROGRAMS, doctor_on_runtime, warnings

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="LuaJIT is read only on x86-64")

SHAPES = WORKLOADS / "shapes.lua"
SHOP = WORKLOADS / "services/nginx"
HEADERS = "/usr/include/luajit-2.1"
SPIN = "local x = 1 for i = 1, 1e5 do x = (x * 31 + i) % 65521 end"
READY = r"io.stdout:write('ready\n') io.stdout:flush()"

# OpenResty's library comes with no command.
COMMAND = """#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#include <string.h>
int main(int argc, char **argv) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (strcmp(argv[1], "-joff") == 0)
        (void)luaL_dostring(state, "jit.off()");
    lua_newtable(state);
    for (int i = 3; i < argc; i++)
        lua_pushstring(state, argv[i]), lua_rawseti(state, -2, i - 2);
    lua_setglobal(state, "arg");
    return luaL_dofile(state, argv[2]);
}
"""


def debian_library(suffix):
    return next(Path("/usr/lib").glob(f"*/libluajit-5.1.{suffix}"), None) or pytest.skip("libluajit is not installed")


def openresty_library():
    library = need_unpacked("usr/lib/*/libluajit-5.1.so.2")
    return library if b"lua_getexdata" in library.read_bytes() else pytest.skip("OpenResty's LuaJIT is not unpacked")


def link_flags(library):
    if not Path(HEADERS).exists():
        pytest.skip("libluajit-5.1-dev is not installed")
    return ["-O1", library, f"-Wl,-rpath,{Path(library).parent}", "-pthread", "-lm"]


@pytest.fixture(params=["debian", pytest.param("openresty", marks=slow), *matrix("luajit")],
                ids=lambda build: getattr(build, "name", build))
def luajit(request, work):
    """A command that takes -jon or -joff, a script, and its arguments."""
    if request.param == "openresty":
        (work.path / "command.c").write_text(COMMAND)
        return work.compile(work.path / "command.c", *link_flags(openresty_library()))
    return need("luajit") if request.param == "debian" else request.param / "bin/luajit"


both_modes = pytest.mark.parametrize("mode", ["-jon", "-joff"])


def start_script(work, text, *flags, name="script.lua", **options):
    (work.path / name).write_text(text)
    return work.start_ready(need("luajit"), *flags, name, **options)


@both_modes
def test_oracle(work, luajit, mode):
    work.attach(work.start_warm(luajit, mode, ORACLES / "churn.lua", FOREVER, seconds=0.05), 0.5, *FAST, prompt=True)
    work.score("--min-samples", 300, "--min-right", 95)
    assert not warnings(work)


@pytest.mark.parametrize("mode", ["-jon", pytest.param("-joff", marks=slow)])
@pytest.mark.parametrize("chunks", ["label", "stripped"])
def test_oracle_without_sources(work, luajit, mode, chunks):
    target = work.start_warm(luajit, mode, ORACLES / "churn.lua", FOREVER, chunks, seconds=0.05)
    stacks = work.attach(target, 0.4, *FAST, prompt=True)
    work.score("--min-samples", 200, "--min-right", 95)
    assert stacks.share(lambda s: any(frame.startswith("kind") for frame in s)) > 0.8


def test_a_file_that_is_rewritten_gives_no_stale_name(work):
    target = work.start_warm(need("luajit"), ORACLES / "churn.lua", FOREVER, "file", seconds=0.05)
    stacks = work.attach(target, 0.3, *FAST, prompt=True)
    work.score("--min-samples", 0, "--min-right", 0)
    assert stacks.share(lambda s: "(anonymous) churned.lua:1" in s) > 0.3


@slow
@both_modes
def test_calls_and_returns(work, luajit, mode):
    work.attach(work.start_ready(luajit, mode, WORKLOADS / "calls.lua"), 0.4, *FAST, prompt=True)
    check_calls(work.stacks())


def allowed_calls():
    """From the comments of shapes.lua."""
    found = re.findall(r"(?:function ([\w:]+)|(\w+) = function)\(.*-- calls:(.*)", SHAPES.read_text())
    calls = {(named or assigned, callee) for named, assigned, callees in found for callee in callees.split()}
    return calls | {("(main chunk) shapes.lua", named) for named, _, _ in found if named.startswith("shape_")}


@both_modes
def test_every_kind_of_frame(work, luajit, mode):
    stacks = work.attach(work.start_ready(luajit, mode, SHAPES, FOREVER), 1.2, *FAST, prompt=True)
    whole = stacks.where(is_whole)
    assert whole.total() > 0.95 * stacks.total()
    own = chains(work, SHAPES)
    pairs = {pair for chain in own for pair in zip(chain, chain[1:]) if pair[1] != "[inlined]"}
    assert pairs <= allowed_calls()

    for shape, *frames in [
        ("method", "Cart:total", "spin"),
        ("tail_call", "spin"),
        ("vararg", "variadic", "spin"),
        ("metamethod", "__index", "spin"),
        ("error", "xpcall", "fail", "spin"),
        ("coroutines", "coroutine.resume", "outer", "inner", "spin"),
        ("sort", "table.sort", "before", "spin"),
        ("callback", "qsort_r", "compare", "spin"),
        ("inlined", "digest"),
        ("recursion", "fibonacci", "fibonacci"),
        ("deep", *["descend"] * 301, "spin"),
    ]:
        of_shape = whole.where(lambda s: f"shape_{shape}" in s)
        require_samples(of_shape.total(), 20)
        assert of_shape.share(lambda s: in_order(s, f"shape_{shape}", *frames)) > 0.5, shape
    assert whole.where(lambda s: in_order(s, "fail", "error", "handle", "spin"))
    assert whole.where(lambda s: in_order(s, "shape_garbage", "[stub LuaJIT collector]"))
    assert not whole.where(lambda s: "lua_pcall" not in s)

    # The callers of C functions for which the interpreter stores nothing, and which a trace calls directly.
    for callee, caller in (("memchr", "shape_ffi"), ("pow", "shape_math")):
        assert whole.where(lambda s: any(callee in frame for frame in s)).share(lambda s: caller in s) == 1

    assert tier_share(work, "spin", "trace" if mode == "-jon" else "interpreted") > 0.95
    lines = work.stacks("--lines").where(is_whole)
    for function, mark in (("spin", "spin"), ("Cart:total", "total"), ("shape_ffi", "ffi")):
        frame = f"{function}:{line_of(SHAPES, f'-- line: {mark}')}"
        in_function = lines.where(lambda s: any(each.startswith(f"{function}:") for each in s))
        assert in_function.share(lambda s: frame in s) > 0.5, frame


@slow
@both_modes
def test_stop_sampler(work, unstarved, luajit, mode):
    target = work.start_warm(luajit, mode, ORACLES / "churn.lua", FOREVER, seconds=0.05)
    work.attach(target, 1.5, "--sampler", "stop", "-F", 999)
    work.score("--min-samples", 300, "--min-right", 95)


@pytest.mark.parametrize("argument", ["light(x)", "x"])
def test_code_that_may_be_in_several_functions_is_marked(work, argument):
    """No snapshot says where `light` ends or that `heavy` runs, so its work must not be called another's own."""
    target = start_script(work, f"""
        local function light(x) if x < 0 then return 0 end return x end
        local function heavy(x) return x % 65521 % 32749 % 16381 % 8191 % 4093 % 2039 end
        local function run() local x = 1 for i = 1, 1e5 do x = heavy({argument} + i) end return x end
        {READY} while true do run() end""")
    stacks = work.attach(target, 0.2, *FAST, prompt=True)
    assert stacks.share(lambda s: has_run(s, "run", "[inlined]")) > 0.8
    assert stacks.share(lambda s: "light" in s) < 0.1


DEFINITIONS = f"""#!/usr/bin/luajit
local module, Class, list = {{ inner = {{}} }}, {{}}, {{}}
local decoys = {{ "function decoy()", [==[ end ]] function decoy() ]==], 'end\\'' }} --[[ function decoy()
end ]] -- function decoy()
local function plain_local() {SPIN} end
function plain_global(a, b, ...) {SPIN} end
local assigned = function() {SPIN} end
function module.field() {SPIN} end
function module.inner.deep()
  repeat if true then do end end until true
  {SPIN}
end
function Class:method(a) {SPIN} end
module.stored =
  function() {SPIN} end
module["quoted"] = function() {SPIN} end
local made = {{ 1, keyed = function() {SPIN} end }}
local function maker() local function nested(a) {SPIN} end return nested end
list[1] = function() {SPIN} end
local function one(a) {SPIN} end local function other(b) {SPIN} end
local functions = {{ plain_local, plain_global, assigned, module.field, module.inner.deep, Class.method, module.stored,
                    module.quoted, made.keyed, maker(), list[1], one, other }}
{READY}
while true do for _, f in ipairs(functions) do f() end end
"""
DEFINED = {"plain_local", "plain_global", "assigned", "module.field", "module.inner.deep", "Class:method",
           "module.stored", "module.quoted", "keyed", "nested", "one", "other"}


@pytest.mark.parametrize("load, place", [
    ("loadfile('defined.lua')", "defined.lua"),
    ("load(io.open('defined.lua'):read('*a'))", '[string "#!/usr/bin/luajit..."]'),
    ("load(io.open('defined.lua'):read('*a'), '=label')", "label"),
    ("load(io.open('defined.lua'):read('*a'), 'text')", '[string "text"]'),
], ids=["file", "string", "label", "text"])
def test_a_function_is_named_as_it_is_defined(work, load, place):
    (work.path / "defined.lua").write_bytes(DEFINITIONS.replace("\n", "\r\n").encode())
    stacks = work.attach(start_script(work, f"{load}()"), 0.3, *FAST, prompt=True)
    chunk = f"(main chunk) {place}"
    callees = {callee for stack in stacks for caller, callee in zip(stack, stack[1:]) if caller == chunk}
    anonymous = f"(anonymous) {place}:{line_of(work.path / 'defined.lua', 'list[1] =')}"
    assert {name for name in callees if re.match(r"[^[].*(?<!_\[k\])$", name)} - {"ipairs"} == {*DEFINED, anonymous}


def test_a_key_that_is_no_word_keeps_its_quotes(work):
    target = start_script(work, f"""local routes = {{ ["GET /"] = function() {SPIN} end }}
        routes['GET /cart'] = function() routes["GET /"]() end
        {READY} while true do routes["GET /cart"]() end""")
    stacks = work.attach(target, 0.1, *FAST, prompt=True)
    assert stacks.share(lambda s: has_run(s, 'routes["GET /cart"]', '"GET /"')) > 0.9


def test_unsure_definitions_give_no_name(work):
    target = start_script(work, f"""local function edited(old) {SPIN} end
        local first, second = function() {SPIN} end, 1
        local function twin() {SPIN} end local function other_twin() end
        {READY} while true do edited() first() twin() end""")
    script = work.path / "script.lua"
    script.write_text(script.read_text().replace("edited(old)", "other(new)"))
    leaves = work.attach(target, 0.2, *FAST, prompt=True)
    assert leaves.share(lambda s: re.fullmatch(r"\(anonymous\) script.lua:[123]", s[-1])) > 0.9


def test_stripped_module_goes_by_its_exports(work):
    (work.path / "source.lua").write_text(f"""local function private() {SPIN} end
        return {{ exported = function() private() end }}""")
    work.run(need("luajit"), "-b", "source.lua", "library.raw")
    (work.path / "library.raw").rename(work.path / "library.lua")
    target = start_script(work, f"local library = require 'library' {READY} while true do library.exported() end")
    stacks = work.attach(target, 0.2, *FAST, prompt=True)
    assert stacks.share(lambda s: s[-2] == "library.exported" and s[-1].startswith("(stripped ")) > 0.9


def test_launch_changes_nothing_and_names_forked_workers(work):
    assert "LUA" not in work.jitsight("record", "--", "env").stdout.replace(work.run("env").stdout, "")
    work.record("--", need("luajit"), "-E", PROGRAMS / "workers.lua", preexec_fn=take_priority)
    _, *workers = sorted(work.info()["processes"], key=lambda process: process["samples"])[-3:]
    for worker in workers:
        assert work.stacks("--process", worker["pid"]).share(lambda s: "crunch" in s) > 0.7
    function, = work.annotations("crunch")
    assert max(function["compilations"], key=lambda compilation: compilation["total"])["instructions"]


def test_states_on_threads_that_c_resumes(work):
    """The host links LuaJIT in, and exports none of it."""
    host = work.compile("lua_host.c", *link_flags(debian_library("a")))
    assert "lua" not in work.run(need("nm"), "--dynamic", host).stdout.lower()
    stacks = work.attach(work.start_ready(host, WORKLOADS / "hosted.lua"), 0.4, *FAST, prompt=True).where(is_whole)
    for name, other in (("first", "second"), ("second", "first")):
        own = stacks.where(lambda s: name in s)
        assert own.share(lambda s: in_order(s, "run_state", name, "resume_from_c", "host_resume", f"{name}_job")) > 0.2
        assert not own.where(lambda s: f"{other}_job" in s)
    assert stacks.where(lambda s: s[-1] == "host_resume").share(lambda s: "resume_from_c" in s) == 1


def test_callers_beyond_the_stack_copy(work):
    (work.path / "deep.c").write_text("""
        void dig(int depth) { volatile char room[1000] = { 0 }; if (depth) dig(depth - 1);
                              else for (int i = 0; i < 1000000; i++) room[0]++; room[1]++; }""")
    library = work.compile(work.path / "deep.c", "-O1", "-shared", "-fPIC", output="deep.so")
    target = start_script(work, f"""local ffi = require "ffi" ffi.cdef "void dig(int);"
        local deep = ffi.load("{library}")
        local function serve() for _ = 1, 1e9 do deep.dig(100) end end
        {READY} coroutine.wrap(serve)()""")
    stacks = work.attach(target, 0.3, *FAST, prompt=True)
    assert stacks.share(lambda s: in_order(s, "main", "(main chunk) script.lua", "serve", "dig")) > 0.8
    assert not warnings(work)


def check_shop(work, stacks, *callers):
    planted = stacks.where(lambda s: "work_out_price" in s)
    share = stacks.share(lambda s: is_rooted(s) and in_order(s, *callers, "shop.checkout", "Cart:total",
                                                             "work_out_price"))
    print(f"under its callers in {share:.1%} of {stacks.total()} samples")
    require_samples(planted.total(), 200)
    assert share >= 0.9 and not warnings(work)


NGINX = """
load_module {modules}/ndk_http_module.so;
load_module {modules}/ngx_http_lua_module.so;
daemon off;
user {user};
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    lua_package_path "{shop}/?.lua;{resty}/?.lua;;";
    server {{
        listen 127.0.0.1:{port} reuseport;
        location / {{
            content_by_lua_block {{
                local function respond()
                    ngx.sleep(0.001)
                    ngx.print(require("shop").checkout())
                end
                respond()
            }}
        }}
    }}
}}
"""


def request(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return b"total" in connection.makefile("rb").read()


@pytest.mark.parametrize("folder", [None, *matrix("luajit")], ids=lambda folder: getattr(folder, "name", "openresty"))
def test_nginx_by_its_master(work, folder):
    """Its Lua module does not load with Debian's own library, which lacks lua_setexdata."""
    library = folder / "lib/libluajit-5.1.so.2" if folder else openresty_library()
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as reserved:
        port = reserved.getsockname()[1]
    modules = need_unpacked("usr/lib/nginx/modules/ngx_http_lua_module.so").parent
    (work.path / "nginx.conf").write_text(NGINX.format(
        modules=modules, user=work.run("id", "-un").stdout.strip(), shop=SHOP, port=port,
        resty=need_unpacked("usr/share/lua/5.1/resty/core.lua").parents[1]))
    master = work.start(need_unpacked("usr/sbin/nginx"), "-p", work.path, "-c", "nginx.conf", "-e", "stderr",
                        env={"LD_LIBRARY_PATH": str(library.parent)})
    wait_until(lambda: master.poll() is not None or len(children_of(master.pid)) == 2 and request(port), "nginx")
    assert master.returncode is None
    workers = children_of(master.pid)
    assert str(library.resolve()) in Path(f"/proc/{workers[0]}/maps").read_text()

    recorder = start_recorder(work, "-p", master.pid, *FAST, preexec_fn=take_priority)
    with ThreadPoolExecutor(4) as pool:
        while min(map(cpu_seconds, workers)) < 0.3:
            assert all(pool.map(request, [port] * 16))
    stop_recorder(recorder)
    check_shop(work, work.stacks(), "main", "ngx_http_lua_run_thread", "respond")
    assert all(work.stacks("--process", pid).share(lambda s: "work_out_price" in s) > 0.8 for pid in workers)


def test_neovim(work):
    (work.path / "plugin.lua").write_text(f"""package.path = "{SHOP}/?.lua"
        function _G.refresh() return require("shop").checkout() .. "" end
        {READY} while true do vim.fn.luaeval("refresh() .. ''") end""")
    target = work.start_ready(need("nvim"), "--headless", "--clean", "-n", "-c", "luafile plugin.lua",
                              stdin=subprocess.DEVNULL, env={"HOME": str(work.path)})
    check_shop(work, work.attach(target, 0.3, *FAST, prompt=True), "(main chunk) plugin.lua", "_G.refresh")

    origins = {function["name"]: function["origin"] for function in work.functions()}
    assert origins["work_out_price"] == "application"
    assert {origin for name, origin in origins.items() if name.startswith("vim.")} == {"standard"}
    assert work.stacks("--frames", "application").share(lambda s: has_run(s, "Cart:total", "work_out_price")) > 0.9
    assert not work.stacks("--frames", "managed").where(lambda s: "main" in s or "lua_pcall" in s)


@pytest.mark.parametrize("calls", [0, 1000], ids=["interpreted", "trace"])
def test_dump_of_a_thread_that_waits_in_a_c_function(work, calls):
    target = start_script(work, f"""local ffi = require "ffi" ffi.cdef "int poll(void *, long, int);"
        local function wait() for i = 0, {calls} do
          ffi.C.poll(nil, 0, -math.floor(i / {calls + 1} + 1.5 / {calls + 1}))
        end end
        local function serve() wait() end
        {READY} coroutine.wrap(serve)()""")
    wait_until(lambda: Path(f"/proc/{target.pid}/stat").read_text().split()[2] == "S", "it to wait")
    thread, = json.loads(work.jitsight("dump", "--json", target.pid).stdout)["threads"]
    frames = [(frame["name"], frame["line"]) for frame in thread["frames"] if frame["file"].endswith("script.lua")]
    assert frames == [("wait", 3), ("serve", 5), ("(main chunk) script.lua", 6)]


def test_dump_of_a_running_trace(work):
    target = work.start_warm(need("luajit"), PROGRAMS / "hot.lua", FOREVER, seconds=0.05, ready=True)
    thread, = json.loads(work.jitsight("dump", "--json", target.pid).stdout)["threads"]
    assert "(main chunk) hot.lua" in [frame["name"] for frame in thread["frames"]]


def test_collector_and_compiler_are_told_without_symbols(work):
    target = start_script(work, f"""{READY}
        while true do jit.flush() collectgarbage() for i = 1, 200 do local text = i .. "" end end""")
    stacks = work.attach(target, 0.2, *FAST, prompt=True)
    activities = work.report()["activities"]
    for activity in "collector", "compiler":
        marked = stacks.where(lambda s: f"[stub LuaJIT {activity}]" in s)
        assert marked and activities[activity] > 0, activities


@pytest.fixture
def unknown_build(work):
    """Two loads of its interpreter change places, which is harmless."""
    first, second = bytes.fromhex("4c8b69f8"), bytes.fromhex("4c8b21")
    program = work.path / "luajit"
    program.write_bytes(Path(need("luajit")).read_bytes().replace(first + second, second + first))
    program.chmod(0o755)
    return program


def test_unknown_build_gets_one_warning_and_native_frames(work, unknown_build):
    target = work.start_ready(unknown_build, PROGRAMS / "hot.lua", FOREVER)
    stacks = work.attach(target, 0.15)
    warning, = warnings(work)
    assert warning.startswith(f"Lua functions are missing, since the LuaJIT in {unknown_build} is not a build that")
    assert stacks.share(lambda s: "lua_pcall" in s and any(frame.startswith("[jit ") for frame in s)) > 0.8
    names, check = doctor_on_runtime(work, target.pid)
    assert (names, check["status"]) == (["LuaJIT"], "warning")


def test_unknown_build_names_its_traces_on_launch(work, tmp, unknown_build):
    stacks = work.record("--", unknown_build, PROGRAMS / "workers.lua")
    assert stacks.share(lambda s: "crunch" in s) > 0.7 and not list(tmp.iterdir())


@pytest.mark.parametrize("init", ["greeting = 'hello' -- with a comment", "@it's here.lua"])
def test_unknown_build_runs_the_users_init_and_gains_no_global(work, unknown_build, init):
    (work.path / "it's here.lua").write_text("greeting = 'hello'")
    command = [unknown_build, "-e", "local n = 0 for _ in pairs(_G) do n = n + 1 end print(greeting, n)"]
    plain = work.run(*command, env={"LUA_INIT": init}).stdout
    assert plain.startswith("hello") and work.jitsight("record", "--", *command, env={"LUA_INIT": init}).stdout == plain


def test_table_is_that_of_the_headers(work):
    trees = os.environ.get("JITSIGHT_LUAJIT_SOURCES") or pytest.skip(
        "packages lack LuaJIT's inner headers; JITSIGHT_LUAJIT_SOURCES may name source trees, separated by colons")
    for tree in trees.split(":"):
        work.run(ROOT / "scripts/layout", "--check", "luajit", Path(tree) / "src")
