"""scripts/layout, and the tables that it writes."""
import shutil
from pathlib import Path

import pytest

from harness import ROOT, matrix, need
from nodes import node_fixture

LAYOUT = ROOT / "scripts/layout"
PROGRAM = """#include "layout.h"
int main(void) { ROW(version_major, 1); ROW(version_minor, MINOR); ROW(size, MINOR * 50); ROW_TEXT(link, "NONE"); }
"""
TABLE = """// A comment.
FIELD(version_major,    1,    1)
FIELD(version_minor,    1,   10)
FIELD(size,            50,  500)
FIELD(link,          NONE, NONE)
FIELD(by_hand,          7,    8)
"""

node = node_fixture()


@pytest.fixture
def table(work):
    """That of a made-up reader, in a tree with a copy of the script."""
    shutil.copytree(ROOT / "scripts/layouts", work.path / "scripts/layouts")
    shutil.copy(LAYOUT, work.path / "scripts")
    (work.path / "scripts/layouts/toy.c").write_text(PROGRAM)
    path = work.path / "src/runtime/vm/toy/fields.def"
    path.parent.mkdir(parents=True)
    path.write_text(TABLE)
    return path


def test_a_new_version_gets_its_column_in_order(work, table):
    assert "Check these against its sources: by_hand\n" in work.run("scripts/layout", "toy", "-DMINOR=2").stdout
    assert table.read_text() == """// A comment.
FIELD(version_major,    1,    1,    1)
FIELD(version_minor,    1,    2,   10)
FIELD(size,            50,  100,  500)
FIELD(link,          NONE, NONE, NONE)
FIELD(by_hand,          7,    7,    8)
"""


def test_a_wrong_offset_is_found_and_mended(work, table):
    table.write_text(wrong := TABLE.replace("500", "504"))
    assert "size: 500, not 504" in work.run("scripts/layout", "--check", "toy", "-DMINOR=10", status=1).stdout
    assert table.read_text() == wrong
    work.run("scripts/layout", "toy", "-DMINOR=10")
    assert table.read_text() == TABLE


@pytest.mark.parametrize("folder", [None, *(each for each in matrix("ruby") if each.name == "ruby-3.2")],
                         ids=lambda folder: folder.name if folder else "ruby")
def test_ruby_is_laid_out_as_its_headers_say(work, folder):
    ruby = folder / "bin/ruby" if folder else need("ruby")
    folders = work.run(ruby, "-e", "puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')").stdout.split()
    headers = list(Path(folders[1]).glob("rb_mjit_min_header-*.h"))
    if not headers:
        pytest.skip("only Ruby 3.1 and 3.2 install their internal headers")
    work.run(LAYOUT, "--check", "ruby", *folders, f"-include{headers[0]}")


def test_v8_is_laid_out_as_its_symbols_say(work, node):
    need("gdb")
    answered = int(work.run(LAYOUT, "--check", "v8", node.v8_file).stdout.split()[0])
    assert answered > 10
