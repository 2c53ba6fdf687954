"""Minified JavaScript: functions that share a line, and the source maps of real bundlers."""
import json
import os
import re
import shutil
import zipfile

import pytest

from harness import (FOREVER, ROOT, WORKLOADS, let_run, line_of, matrix, need, require_samples, start_recorder,
                     stop_recorder)

SOURCES = WORKLOADS / "bundled"
SHOP = SOURCES / "shop.ts"
SECONDS = 0.3
HOT_LINE = "for (let i = 0; i < 300000; i++)"


@pytest.fixture(params=[None, *matrix("node")], ids=lambda folder: folder.name if folder else "node")
def node(request):
    return request.param / "bin/node" if request.param else need("node")


def tool(name):
    path = ROOT / "node_modules/.bin" / name
    return path if path.exists() else pytest.skip(f"{name} is not installed; run make node_modules")


def esbuild(work, source, output, *flags):
    shutil.copytree(SOURCES, work.path / "src", dirs_exist_ok=True)
    work.run(tool("esbuild"), source, "--bundle", "--platform=node", f"--outfile={output}", *flags)
    return work.path / output


def build_shop(work, output="dist/shop.js", source="src/shop.ts", kind="linked"):
    return esbuild(work, source, output, "--minify", f"--sourcemap={kind}")


def record(work, *command):
    work.jitsight("record", "--", *command)


def places(work, *arguments):
    return {(each["name"], os.path.basename(each["file"]), each["line"]) for each in work.functions(*arguments)}


def notes(work, *arguments):
    return [note for note in work.info(*arguments)["notes"] if "source map" in note["text"]]


def assert_mapped(work, *arguments):
    assert ("applyDiscounts", "shop.ts", line_of(SHOP, "function applyDiscounts")) in places(work, *arguments)
    [function] = work.annotations("applyDiscounts", *arguments)
    require_samples(sum(line["total"] for line in function["lines"]), 20)
    hottest = max(function["lines"], key=lambda line: line["total"])
    assert hottest["line"] == line_of(SHOP, HOT_LINE) and HOT_LINE in hottest["text"]
    assert notes(work, *arguments) == []


def assert_unmapped(work, why, *arguments):
    files = {file for _, file, _ in places(work, *arguments)}
    assert "shop.js" in files and not [file for file in files if file.endswith(".ts")]
    assert [note for note in notes(work, *arguments) if why in note["text"]]


def test_functions_on_one_line(work, node):
    record(work, node, WORKLOADS / "one_line.js")
    lines = (WORKLOADS / "one_line.js").read_text().splitlines()
    nameless = [f"(anonymous) one_line.js:2:{found.start() + 1}" for found in re.finditer("n=>", lines[1])]
    named = [f"one_line.js:3:{found.start() + 2}" for found in re.finditer(r"t\(n\)", lines[2])]
    stacks = work.stacks()
    counts = [stacks.where(lambda stack: frame in stack).total() for frame in nameless + [f"t {at}" for at in named]]
    assert len(counts) == 5 and all(counts)
    assert counts[0] < counts[2] and counts[3] < counts[4]

    report = work.jitsight("report").stdout
    assert all(f"  {text.split()[-1]}\n" in report for text in nameless + named)
    assert [each["name"] for each in work.annotations(named[1])] == ["t"]
    rows = json.loads(work.jitsight("diff", "--json", "jitsight.rec", "jitsight.rec").stdout)["functions"]
    assert [row["name"] for row in rows].count("t") == 2


def test_the_recording_needs_no_files(work, node):
    record(work, node, build_shop(work), SECONDS)
    shutil.rmtree(work.path / "src")
    shutil.rmtree(work.path / "dist")
    assert_mapped(work)
    assert HOT_LINE in work.jitsight("annotate", "-s", "applyDiscounts").stdout
    assert "total * 31 + items[i" in work.jitsight("export", "-f", "html").stdout


def inline_module(work):
    return esbuild(work, "src/main.ts", "dist ü#/main.mjs", "--minify", "--sourcemap=inline", "--format=esm",
                   "--charset=utf8")


def terser(work):
    esbuild(work, "src/main.ts", "whole.js", "--sourcemap")
    work.run(tool("terser"), "whole.js", "--compress", "--mangle", "--toplevel", "--output", "main.js",
             "--source-map", "content=whole.js.map,url=main.js.map,includeSources")
    return "main.js"


def tsc(work):
    work.run(tool("tsc"), SOURCES / "main.ts", "--noCheck", "--lib", "es5", "--target", "es2022", "--module",
             "commonjs", "--sourceMap", "--newLine", "crlf", "--emitBOM", "--outDir", ".")
    return "main.js"


@pytest.mark.parametrize("build", [inline_module, terser, tsc])
def test_each_form_of_function(work, node, build):
    """forms.ts says on each line that calls spin which function that is."""
    record(work, node, "--no-concurrent-recompilation", build(work))
    found = {(re.sub(r" forms.ts:\d+$", "", function["name"]).removeprefix("exports."), line["line"])
             for function in work.annotations(".", "--all", "--focus", "^spin$")
             if function["file"].endswith("/forms.ts")
             for line in function["lines"] if "spin()" in line["text"]}
    lines = (SOURCES / "forms.ts").read_text().splitlines()
    assert found == {(line.rpartition(" // ")[2], number) for number, line in enumerate(lines, 1) if "spin()" in line}

    [mix] = work.annotations("mix")
    assert (os.path.basename(mix["file"]), mix["line"]) == ("spin.ts", 1)
    chains = {tuple((site["name"], site["line"]) for site in instruction["source"])
              for compilation in mix["compilations"] for instruction in compilation.get("instructions", [])}
    assert (("mix", 2), ("spin", line_of(SOURCES / "spin.ts", "mix(mix("))) in chains


def test_a_map_that_comes_only_when_reading(work, node):
    script = build_shop(work)
    (work.path / "maps").mkdir()
    script.with_suffix(".js.map").rename(work.path / "maps/shop.js.map")
    record(work, node, script, SECONDS)
    shutil.rmtree(work.path / "src")
    assert_unmapped(work, "No such file")
    assert not notes(work)[0]["warning"]

    with zipfile.ZipFile(work.path / "maps.zip", "w") as archive:
        archive.write(work.path / "maps/shop.js.map", "dist/shop.js.map")
    for source in ("maps", "maps/shop.js.map", "maps.zip"):
        assert_mapped(work, "--source", source)

    # The map of another build is refused, and does not hide the right one.
    (work.path / "new.ts").write_text("export function first(a) { return a + 1; }\n" + SHOP.read_text())
    build_shop(work, "other/shop.js", "new.ts").unlink()
    assert_unmapped(work, "does not fit", "--source", "other")
    assert_mapped(work, "--source", "other", "--source", "maps")

    good = (work.path / "maps/shop.js.map").read_text()
    for text, why in [(good[:-200], "cut short"), (good.replace('"mappings": "', '"mappings": "!'), "malformed")]:
        (work.path / "maps/shop.js.map").write_text(text)
        assert_unmapped(work, why, "--source", "maps")

    # As a server or an editor on Windows may leave it.
    sections = {"version": 3, "sections": [{"offset": {"line": 0, "column": 0}, "map": json.loads(good)}]}
    (work.path / "maps/shop.js.map").write_text(")]}'\n" + json.dumps(sections, indent=1), "utf-8-sig", newline="\r\n")
    assert_mapped(work, "--source", "maps")


def test_a_build_of_the_same_shape_replaces_the_running_one(work):
    """Each mapping of the new map falls on a token of the old script, and the names are the wrong way round."""
    target = work.start_warm(need("node"), build_shop(work), FOREVER, seconds=0.2)
    head, discounts, taxes, rest = SHOP.read_text().split("\n\n")
    (work.path / "new.ts").write_text("\n\n".join([head, taxes, discounts, rest]))
    build_shop(work, source="new.ts")
    work.attach(target, SECONDS)
    assert_unmapped(work, "another build")
    assert notes(work)[0]["warning"]
    assert_unmapped(work, "another build", "--source", "dist")


def test_lines_have_moved_since_the_map_was_made(work):
    script = esbuild(work, "src/shop.ts", "shop.js", "--sourcemap")
    script.write_text("// A licence\n// of two lines\n" + script.read_text())
    record(work, need("node"), script, SECONDS)
    assert_unmapped(work, "does not fit")


def test_a_container_and_a_map_that_no_comment_names(work):
    unshare = [need("unshare"), "--map-root-user", "--mount"]
    if work.run(*unshare, "true", status=None).returncode:
        pytest.skip("user namespaces are not permitted")
    build_shop(work, kind="external")
    (work.path / "app").mkdir()
    record(work, *unshare, "sh", "-ec", f'mount -t tmpfs none app; mv dist/* app; exec "$0" app/shop.js {SECONDS}',
           need("node"))
    assert_mapped(work)


def test_a_map_is_read_with_the_rights_of_the_target(work, tmp):
    user = work.open_to_nobody()
    tmp.chmod(0o755)
    script = build_shop(work, tmp / "shop.js")
    target = work.start_warm(need("node"), script, FOREVER, seconds=0.2, cwd=tmp, **user)
    work.attach(target, SECONDS)
    assert_mapped(work)
    script.with_suffix(".js.map").chmod(0o640)
    work.attach(target, SECONDS)
    assert_unmapped(work, "Permission denied")

    # As the service runs.
    recorder = start_recorder(work, "-p", target.pid, output="service.rec",
                              prefix=[need("setpriv"), "--bounding-set", "-setuid,-setgid"])
    let_run(target.pid, SECONDS)
    stop_recorder(recorder)
    os.replace(work.path / "service.rec", work.path / "jitsight.rec")
    assert_unmapped(work, "Permission denied")


def test_a_map_on_a_server_is_not_fetched(work):
    script = build_shop(work, kind="external")
    script.with_suffix(".js.map").unlink()
    script.write_text(script.read_text() + "//# sourceMappingURL=http://127.0.0.1:1/shop.js.map\n")
    record(work, need("node"), script, 0.2)
    assert_unmapped(work, "is never fetched")
