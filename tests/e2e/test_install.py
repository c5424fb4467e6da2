"""Each way to install culeak gives one that finds a leak, away from the checkout."""

import os
import re
import shutil
import subprocess

import pytest
from harness import COMMAND, ROOT
from surroundings import long_test

BUILD = COMMAND.parent.parent
COMPLETION = "share/bash-completion/completions/culeak"
pytestmark = pytest.mark.skipif(
    not (BUILD / "CMakeCache.txt").exists() or b"__asan_init" in COMMAND.read_bytes(),
    reason="needs a plain build folder",
)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def files_under(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


@pytest.fixture
def check(build, tmp_path):
    def check(prefix):
        command = [prefix / "bin/culeak", "--error-exitcode=9", "--html=a.html", build("host/leak.c"), "0"]
        done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
        assert (done.returncode, "forget_buffer" in done.stderr) == (9, True), done.stderr
        call(prefix / "bin/culeak", "probe", "load", "libm.so.6", cwd=tmp_path)
        assert all(
            (prefix / name).exists() for name in ("include/culeak.h", "share/man/man1/culeak.1", COMPLETION)
        )
        assert any("Apache License" in path.read_text() for path in prefix.glob("share/doc/culeak/[cL]*"))

    return check


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "with space"
    call("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def test_cmake_install(installed, check):
    check(installed)
    assert files_under(installed / "lib/culeak") == files_under(BUILD / "lib/culeak")


def test_tarball(tmp_path, check):
    call("tar", "-xf", call(ROOT / "scripts/dist", BUILD, tmp_path).strip(), cwd=tmp_path)
    check(next(path for path in tmp_path.iterdir() if path.is_dir()))


@needs("dpkg", "dpkg-shlibdeps", "file")
def test_debian_package(tmp_path, check):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "package")
    (package,) = tmp_path.glob("package/*.deb")
    assert call("dpkg-deb", "-f", package, "Version").strip() == call(COMMAND, "--version").split()[1]
    assert {"libdw1", "libexpat1"} <= set(
        re.findall(r"libdw1|libexpat1", call("dpkg-deb", "-f", package, "Depends"))
    )
    # A root of its own, which is told that the system's packages are there.
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg = [
        "dpkg",
        f"--root={root}",
        f"--log={tmp_path}/dpkg.log",
        "--force-not-root",
        "--force-bad-path",
        "--no-triggers",
    ]
    # The package's scripts run ldconfig, which must not touch the system's cache.
    (tmp_path / "ldconfig").symlink_to(shutil.which("true"))
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    dpkg.append("--force-script-chrootless")
    call(*dpkg, "--install", package, env=env)
    check(root / "usr")
    call(*dpkg, "--purge", "culeak", env=env)
    assert not files_under(root / "usr")


@long_test
@needs("git")
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_from_a_clone(tmp_path, check):
    call("git", "clone", "--depth=1", ROOT.as_uri(), tmp_path / "clone")
    flags = "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF"
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    call("make", "install", f"PREFIX={tmp_path}/prefix", flags, cwd=tmp_path / "clone", env=env)
    shutil.rmtree(tmp_path / "clone")
    check(tmp_path / "prefix")


@needs("man")
def test_the_man_page_has_every_command_and_option(installed):
    env = {**os.environ, "MANWIDTH": "1000", "LC_ALL": "C"}
    done = subprocess.run(
        ["man", "--warnings", "-M", installed / "share/man", "culeak"],
        capture_output=True,
        text=True,
        env=env,
    )
    assert (done.returncode, done.stderr) == (0, "")
    words = set(re.findall(r"--[a-z-]+|(?<=^  culeak )[a-z]+", call(COMMAND, "--help"), re.M))
    assert {word for word in words if word not in done.stdout} == set()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("expl", "explain"),
        ("report --bas", "--baseline"),
        ("--format sa", "sarif"),
        ("--format = ju", "junit"),
        ("--fail-on leak,gr", "leak,growing"),
        ("probe cudn", "cudnn"),
        ("--json a.json --no-c", "--no-capture"),
        ("./program --bas", None),
    ],
)
def test_bash_completion(installed, line, expected):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _culeak; echo "${COMPREPLY[@]}"'
    words = call(
        "bash", "-c", script, installed / COMPLETION, installed / "bin/culeak", *line.split()
    ).split()
    assert expected in words if expected else not words
