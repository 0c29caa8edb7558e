"""What scripts/package and `meson install` make. Run by: scripts/test --build package

There are two builds, both unoptimised: a package from a clone of the last commit, and an installation of the
checkout without optional features.
"""

import os
import re
import shutil
from contextlib import ExitStack

import pytest

from support.commands import run
from support.mounts import is_mounted
from support.namespace import may_unshare, private_system
from support.sandbox import ROOT
from support.tables import PEOPLE, create_people

BUILD_SECONDS = 900
UNOPTIMISED = ["-Dbuildtype=plain", "-Db_lto=false"]
OPTIONAL_LIBRARIES = ["libcurl", "libmariadb", "libodbc", "libmongoc"]
INSTALLED = [
    "bin/spoolfs",
    "sbin/mount.spoolfs",
    "sbin/mount.fuse.spoolfs",
    "lib/systemd/user/spoolfs.service",
    "share/bash-completion/completions/spoolfs",
    "share/doc/spoolfs/docs/installing.md",
]
MAIN_JOB = """
set -e
mkdir mnt
"$1" mount mnt "$2" "$3"
cp mnt/shop/main/people.csv mnt/pg/public/copy.csv
echo 'move from=shop/main to=pg/public validate=checksum' > mnt/.jobs/start
cat mnt/.jobs/move/wait
"$1" unmount mnt
"""

pytestmark = [pytest.mark.release_only, pytest.mark.timeout(BUILD_SECONDS + 60)]


def tool(*command, cwd=ROOT):
    """Under a hook or in CI, git's variables would point a command at another repository."""
    environment = {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG)", name)}
    result = run(command, cwd=cwd, env=environment, check=False, timeout=BUILD_SECONDS)
    assert result.status == 0, result.stdout[-4000:] + result.stderr
    return result.stdout


def repository_url(folder):
    if (ROOT / ".git").exists():
        return ROOT.as_uri()
    # An exported tree has no history, so it gets one commit elsewhere.
    git = ["git", f"--git-dir={folder}/export.git", f"--work-tree={ROOT}"]
    tool(*git, "init")
    tool(*git, "add", "--all")
    tool(*git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=Export")
    return (folder / "export.git").as_uri()


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    clone = folder / "a clone"
    tool("git", "clone", "--depth=1", repository_url(folder), clone)
    output = tool(clone / "scripts/package", "--out", "made", *UNOPTIMISED, cwd=folder)
    shutil.rmtree(clone)
    return folder / output.splitlines()[-1]


@pytest.fixture(scope="module")
def unpacked(package):
    tool("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr"


@pytest.fixture(scope="module")
def minimal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minimal")
    options = [f"--prefix={folder}/prefix", "-Dauto_features=disabled", "-Dtests=false"]
    tool("meson", "setup", *options, *UNOPTIMISED, folder / "build", ROOT)
    tool("meson", "install", "-C", folder / "build")
    shutil.rmtree(folder / "build")
    return folder / "prefix"


@pytest.fixture
def do_main_job(sandbox, sqlite, postgres):
    def do(program):
        create_people(sqlite)
        sandbox.sh(MAIN_JOB, program, sqlite.argument, postgres.argument)
        assert postgres.contents("people") == postgres.contents("copy") == PEOPLE
        assert postgres.primary_key("people") == ["id"]
        assert sandbox.sh("ls mnt").stdout == ""

    yield do
    if is_mounted(sandbox.path / "mnt"):
        sandbox.run("fusermount3", "-u", "-z", "mnt")


def hide_checkout(sandbox):
    if not sandbox.path.is_relative_to(ROOT):
        sandbox.run("mount", "-t", "tmpfs", "nothing", ROOT)


@pytest.fixture
def installed(sandbox, package):
    with private_system(sandbox, "/usr", "/var/lib/dpkg"):
        hide_checkout(sandbox)
        sandbox.run("dpkg", "--install", "--no-triggers", "--log=/dev/null", package)
        yield


def test_the_package_has_its_files(package, unpacked):
    pages = ["man1/spoolfs.1.gz", "man5/spoolfs.5.gz", "man8/mount.spoolfs.8.gz"]
    expected = [*INSTALLED, "share/doc/spoolfs/copyright", *(f"share/man/{page}" for page in pages)]

    assert [name for name in expected if not (unpacked / name).is_file()] == []
    assert {line.split()[1] for line in tool("dpkg-deb", "--contents", package).splitlines()} == {"root/root"}
    assert 'ExecStart="/usr/bin/spoolfs"' in (unpacked / "lib/systemd/user/spoolfs.service").read_text()


def test_the_package_depends_on_what_the_program_links_and_on_fuse3(package, unpacked):
    linked = re.findall(r"\(NEEDED\).*\[(.*)\]", tool("readelf", "--dynamic", unpacked / "bin/spoolfs"))
    machine = tool("dpkg-architecture", "--query", "DEB_HOST_MULTIARCH").strip()
    owners = {tool("dpkg", "--search", f"*/{machine}/{library}").partition(":")[0] for library in linked}
    depends = tool("dpkg-deb", "--field", package, "Depends").split(",")

    assert {dependency.split()[0] for dependency in depends} == owners | {"fuse3"}
    assert all(name in " ".join(linked) for name in OPTIONAL_LIBRARIES)


def test_the_unpacked_program_does_the_main_job(unpacked, do_main_job):
    do_main_job(unpacked / "bin/spoolfs")


def test_the_installed_program_does_the_main_job(installed, do_main_job):
    do_main_job("/usr/bin/spoolfs")


def test_mount_finds_the_installed_helper(installed, sh, sqlite):
    script = 'mkdir mnt && mount -t spoolfs -o "state=$PWD/state" "$1" mnt && ls mnt && umount mnt'

    assert sh(script, sqlite.path).stdout == "shop\n"


def test_removing_the_package_leaves_nothing(installed, sh):
    sh("dpkg --remove --no-triggers --log=/dev/null spoolfs")

    assert sh("find layers/upper/usr -path '*spoolfs*' -not -type c").stdout == ""


def test_meson_installs_a_build_without_optional_features(minimal):
    linked = tool("readelf", "--dynamic", minimal / "bin/spoolfs")

    assert [name for name in INSTALLED if not (minimal / name).is_file()] == []
    assert [name for name in OPTIONAL_LIBRARIES if name in linked] == []


def test_that_build_does_the_main_job(minimal, sandbox, do_main_job):
    with ExitStack() as stack:
        if may_unshare():
            stack.enter_context(private_system(sandbox))
            hide_checkout(sandbox)
        do_main_job(minimal / "bin/spoolfs")


@pytest.mark.parametrize(
    "feature, source",
    [
        ("mysql", "mysql://127.0.0.1/db"),
        ("mysql", "mariadb://127.0.0.1/db"),
        ("odbc", "odbc:db"),
        ("mongodb", "mongodb://127.0.0.1/db"),
    ],
)
def test_that_build_names_the_feature_that_a_source_needs(minimal, sandbox, feature, source):
    (sandbox.path / "mnt").mkdir()

    result = sandbox.run(minimal / "bin/spoolfs", "mount", "mnt", source, check=False)

    assert result.status == 1
    assert f"{feature} feature" in result.stderr


@pytest.mark.parametrize("scheme", ["ftp", "ftps", "http", "https", "s3"])
def test_that_build_names_the_feature_that_a_url_needs(minimal, sandbox, scheme):
    job = ["run", f"from={scheme}://127.0.0.1/a.csv", "to=./a.csv"]

    result = sandbox.run(minimal / "bin/spoolfs", *job, check=False)

    assert result.status != 0
    assert "curl feature" in result.stderr
