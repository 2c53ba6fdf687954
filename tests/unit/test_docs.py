"""The manual's links lead somewhere, in the source and as installed, and each page can be found from the README."""
import re

import pytest

from harness import BUILD, ROOT, need

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def dead_links(page):
    return [f"{page.name}: {target}#{anchor}" for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    assert page == PAGES[0] or page in dict(links(PAGES[0]))
    assert dead_links(page) == []


def test_links_of_the_installed_manual(work):
    """The manual is installed without the source tree, so its links must stay within it."""
    work.run(need("meson"), "install", "-C", BUILD, "--no-rebuild", "--tags", "doc", "--destdir", work.path)
    manual, = work.path.glob("**/doc/jitsight")
    pages = sorted(manual.glob("**/*.md"))
    assert [ROOT / "docs" / page.relative_to(manual) for page in pages] == PAGES[1:]
    assert [link for page in pages for link in dead_links(page)] == []
