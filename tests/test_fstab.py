"""mount.spoolfs, by itself and as the real mount(8) runs it."""

import secrets

import pytest

from support.namespace import private_system
from support.sandbox import BINARY
from support.tables import PEOPLE, PEOPLE_CSV, create_people
from support.waiting import wait_until

WRONG_USAGE = 1
MOUNT_FAILED = 32


@pytest.fixture
def helper(sandbox):
    link = sandbox.path / "mount.spoolfs"
    link.symlink_to(BINARY)
    return lambda *arguments: sandbox.run(link, *arguments, check=False)


@pytest.fixture
def fstab(sandbox, sqlite):
    """Installs the helper privately, and writes the file `fstab`: fstab(OPTIONS), with an entry for `mnt`."""
    create_people(sqlite)
    (sandbox.path / "mnt").mkdir()

    def write(options, source=sqlite.path, kind="spoolfs"):
        entry = f"{source} {sandbox.path}/mnt {kind} {options},state={sandbox.path}/state 0 0\n"
        (sandbox.path / "fstab").write_text(entry)

    with private_system(sandbox, "/sbin"):
        for name in ("mount.spoolfs", "mount.fuse.spoolfs"):
            sandbox.run("ln", "-sf", BINARY, f"/sbin/{name}")
        yield write


@pytest.mark.parametrize("kind", ["spoolfs", "fuse.spoolfs"])
def test_an_entry_mounts_and_unmounts(fstab, sh, sqlite, kind):
    fstab("defaults,rw,noauto,user,nofail,_netdev,relatime,x-systemd.automount,comment=x", kind=kind)

    sh('mount -T fstab "$PWD/mnt" && cp mnt/shop/main/people.csv mnt/shop/main/copy.csv && umount mnt')

    assert sqlite.contents("copy") == PEOPLE
    assert sh("ls mnt").stdout == ""
    wait_until(lambda: "/sbin/mount." not in sh("cat /proc/[0-9]*/cmdline", check=False).stdout, "it ends")


def test_mounting_all_again_leaves_the_mount_alone(fstab, sh):
    fstab("defaults")

    sh("mount -T fstab -a && mount -T fstab -a")

    assert sh("findmnt -n -t fuse.spoolfs").stdout.count("\n") == 1


def test_ro_refuses_writes(fstab, sh):
    fstab("ro")
    sh("mount -T fstab -a")

    assert sh("cat mnt/shop/main/people.csv").stdout == PEOPLE_CSV
    assert "Read-only" in sh("echo id > mnt/shop/main/new.csv", check=False).stderr


def test_flags_keys_sources_and_fuse_options_reach_the_daemon(fstab, sh, sandbox, sqlite):
    extra = f"source=extra={sandbox.path}/extra.db,create"
    fstab(f'{extra},format=jsonl,key="id,name",max_spool=1G,allow_other,noexec', source=f"s={sqlite.path}")
    sh("mount -T fstab -a")

    assert sh("ls mnt && ls mnt/s/main").stdout.split() == ["extra", "s", "people.jsonl"]
    assert {"allow_other", "noexec"} <= set(sh("findmnt -no OPTIONS mnt").stdout.strip().split(","))


def test_none_mounts_the_sources_of_the_config_file(fstab, sh, sandbox):
    (sandbox.path / "config").write_text("[source store]\npath = shop.db\n")
    fstab(f"config={sandbox.path}/config", source="none")

    assert sh("mount -T fstab -a && cat mnt/store/main/people.csv").stdout == PEOPLE_CSV


def test_a_url_mounts_without_an_entry_and_its_password_is_not_shown(fstab, sh, postgres):
    # Every process is searched, those of other tests too, so the password is this run's alone.
    password = secrets.token_hex()
    url = postgres.source + ("&" if "?" in postgres.source else "?") + f"password={password}"

    said = sh('mount -nv -t spoolfs -o "state=$PWD/state" "pg=$1" mnt', url).stdout

    assert sh("ls mnt/pg").stdout == "public\n"
    assert password not in said + sh("cat /proc/mounts /proc/[0-9]*/cmdline", check=False).stdout


def test_an_unknown_option_is_refused_unless_sloppy(fstab, sh):
    fstab("frobnicate")

    refused = sh('mount -T fstab "$PWD/mnt"', check=False)

    assert refused.status == WRONG_USAGE and "frobnicate" in refused.stderr
    assert sh('mount -s -T fstab "$PWD/mnt" && ls mnt').stdout == "shop\n"


def test_a_fake_mount_shows_the_command_and_mounts_nothing(fstab, sh):
    fstab("allow_drop")

    assert "--allow-drop" in sh('mount -fv -T fstab "$PWD/mnt"').stdout
    assert sh("ls mnt").stdout == ""


def test_a_mount_can_be_made_in_another_namespace(fstab, sh):
    fstab("defaults")
    script = """
        exec 3< <(exec unshare --mount sh -c 'echo $$; exec sleep 60' 2>&1)
        read -r other <&3
        mount -N "$other" -T "$PWD/fstab" "$PWD/mnt"
        ls mnt && nsenter --target "$other" --mount ls "$PWD/mnt"
    """

    assert sh(script).stdout == "shop\n"


def test_a_remount_is_refused_and_the_mount_goes_on(fstab, sh):
    fstab("defaults")
    sh("mount -T fstab -a")

    assert "unmount it" in sh('mount -T fstab -o remount,ro "$PWD/mnt"', check=False).stderr
    assert sh("ls mnt").stdout == "shop\n"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("shop.db", WRONG_USAGE, "Usage"),
        ("shop.db mnt -x", WRONG_USAGE, "-x"),
        ("shop.db mnt -o state", WRONG_USAGE, "needs a value"),
        ("shop.db mnt -o allow_drop=no", WRONG_USAGE, "takes no value"),
        ("shop.db mnt -o foreground", WRONG_USAGE, "foreground"),
        ("shop.db mnt -o mode=sideways", WRONG_USAGE, "upsert"),
        ("missing.db mnt", MOUNT_FAILED, "missing.db"),
        ("shop.db nowhere", MOUNT_FAILED, "nowhere"),
    ],
)
def test_failures_have_the_exit_codes_of_mount(helper, sandbox, sqlite, arguments, status, message):
    (sandbox.path / "mnt").mkdir()

    result = helper(*arguments.split())

    assert result.status == status
    assert message in result.stderr
