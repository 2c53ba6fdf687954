"""Each way to get jitsight profiles Java. All come from a clone of the last commit, which is gone by then."""
import shutil

import pytest

from harness import OWN_CPU, ROOT, Workspace, need, set_cpus, take_own_cpu


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("made")) as work:
        clone = work.path / "clone"
        work.run(need("git"), "clone", ROOT.as_uri(), clone)
        for arguments in (["install", f"PREFIX={work.path}/prefix"], ["deb"], ["static"],
                          ["install", "PREFIX=/opt/jitsight", f"DESTDIR={work.path}/staged"]):
            assert work.start("make", "-C", clone, *arguments).wait() == 0
        shutil.copy(*clone.glob("build-deb/*.deb"), work.path / "jitsight.deb")
        shutil.copy(clone / "build-static/jitsight", work.path / "static")
        work.run(need("javac"), "-d", ".", clone / "examples/WordStats.java", clone / "tests/oracles/Churn.java")
        shutil.rmtree(clone)
        return work.path


def check_profiles_java(work, made, program):
    """Launches one program and attaches to another, whose every stack shows whether it is right."""
    work.run(program, "record", "--", "java", "-cp", made, "WordStats")
    assert "WordStats." in work.run(program, "report").stdout
    assert " mov " in work.run(program, "annotate", "--full").stdout
    assert "WordStats.main" in work.run(program, "export", "-f", "collapsed").stdout

    target = work.start_warm("java", "-cp", made, "Churn", 1000, seconds=1)
    set_cpus(target.pid, OWN_CPU)
    work.run(program, "record", "-p", target.pid, "-d", 10, preexec_fn=take_own_cpu)
    collapsed = work.run(program, "export", "-f", "collapsed").stdout
    work.score("--min-samples", 200, collapsed=collapsed)


def test_install_from_a_clone(work, made):
    check_profiles_java(work, made, made / "prefix/bin/jitsight")
    assert "--frequency" in work.run(need("man"), "-M", made / "prefix/share/man", "jitsight-record").stdout


def test_destdir_holds_the_same_files(made):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}

    assert files(made / "staged") == {"opt/jitsight" / path for path in files(made / "prefix")}


def test_deb(work, made):
    # dpkg checks the dependencies against a copy of the host's database, and changes only this folder.
    root = work.path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg = ["dpkg", f"--root={root}", "--force-not-root", "--force-bad-path", "--log=/dev/null"]
    work.run(*dpkg, "--install", made / "jitsight.deb")

    assert "libdw1" in work.run("dpkg-deb", "--field", made / "jitsight.deb", "Depends").stdout
    assert "without" not in work.run(root / "usr/bin/jitsight", "--version").stdout
    for path in ("man/man1/jitsight.1.gz", "bash-completion/completions/jitsight", "zsh/vendor-completions/_jitsight"):
        assert (root / "usr/share" / path).exists()
    check_profiles_java(work, made, root / "usr/bin/jitsight")

    work.run(*dpkg, "--purge", "jitsight")
    assert not list(root.glob("usr/**/*jitsight*"))


def test_static_binary(work, made):
    program = made / "static"
    assert "INTERP" not in work.run(need("readelf"), "--program-headers", program).stdout
    assert "built without Zydis, push" in work.run(program, "--version").stdout
    check_profiles_java(work, made, program)
