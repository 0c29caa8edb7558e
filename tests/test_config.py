"""The config file: sources by name, and their settings."""

from pathlib import Path

import pytest

from support.tables import PEOPLE, PEOPLE_CSV, create_people

ONE_MORE = "id,name,city\n4,Di,Rome\n"


@pytest.fixture
def write_config(sandbox):
    def write(text):
        path = Path(sandbox.env["XDG_CONFIG_HOME"]) / "spoolfs/config"
        path.parent.mkdir(parents=True)
        path.write_text(text)

    return write


def group(db, *settings):
    key = "path" if db.engine == "sqlite" else "url"
    return "\n".join([f"[source {db.name}]", f"{key} = {db.source}", *settings, ""])


def test_with_no_sources_given_all_of_the_config_is_mounted(mount, write_config, sqlite, postgres):
    create_people(sqlite)
    create_people(postgres)
    write_config("# Both databases.\n" + group(sqlite) + "\n" + group(postgres))
    mounted = mount()

    assert mounted.list() == [".jobs", ".pipes", "pg", "shop"]
    assert mounted.read("shop/main/people.csv") == mounted.read("pg/public/people.csv") == PEOPLE_CSV


def test_a_bare_name_picks_one_source(mount, write_config, sqlite, postgres):
    write_config(group(sqlite) + group(postgres))

    assert mount("pg").list() == [".jobs", ".pipes", "pg"]


def test_a_named_source_mixes_with_one_from_the_command_line(mount, write_config, sqlite, postgres):
    write_config(group(postgres))

    assert mount("pg", sqlite.argument).list() == [".jobs", ".pipes", "pg", "shop"]


def test_config_option_replaces_the_default_file(mount, write_config, new_sqlite, tmp_path):
    write_config(group(new_sqlite("usual")))
    (tmp_path / "special.ini").write_text(group(new_sqlite("special")))

    assert mount("--config", "special.ini").list() == [".jobs", ".pipes", "special"]


def test_without_xdg_config_home_the_file_is_under_dot_config(mount, sandbox, sqlite):
    del sandbox.env["XDG_CONFIG_HOME"]
    (sandbox.home / ".config/spoolfs").mkdir(parents=True)
    (sandbox.home / ".config/spoolfs/config").write_text(group(sqlite))

    assert mount().list() == [".jobs", ".pipes", "shop"]


def test_read_only_binds_its_own_source(mount, write_config, new_sqlite):
    frozen, live = new_sqlite("frozen"), new_sqlite("live")
    create_people(frozen)
    create_people(live)
    write_config(group(frozen, "read_only = yes") + group(live))
    mounted = mount()

    mounted.refuse("frozen/main/people.csv", ONE_MORE)
    mounted.load("live/main/people.csv", ONE_MORE)

    assert frozen.contents("people") == PEOPLE
    assert live.count("people") == 1


def test_an_option_applies_to_its_own_source(mount, write_config, new_sqlite):
    growing, plain = new_sqlite("growing"), new_sqlite("plain")
    create_people(growing)
    create_people(plain)
    write_config(group(growing, "mode = append") + group(plain))
    mounted = mount()

    mounted.load("growing/main/people.csv", ONE_MORE)
    mounted.load("plain/main/people.csv", ONE_MORE)

    assert (growing.count("people"), plain.count("people")) == (4, 1)


def test_an_option_directory_overrides_the_config(mount, write_config, sqlite):
    create_people(sqlite)
    write_config(group(sqlite, "mode = append"))

    mount().load("shop/main/@mode=replace/people.csv", ONE_MORE)

    assert sqlite.count("people") == 1


@pytest.mark.parametrize(
    "setting, named",
    [
        ("colour = blue", "colour"),
        ("mode = sideways", "upsert"),
        ("read_only = perhaps", "read_only"),
        ("limit = 10", "limit"),
        ("where = id > 1", "where"),
        ("columns = id", "columns"),
        ("order = id", "order"),
    ],
)
def test_a_setting_that_cannot_apply_fails_the_mount(mount, write_config, sqlite, setting, named):
    write_config(group(sqlite, setting))

    assert named in mount.refuse().stderr


def test_a_source_needs_a_path_or_a_url(mount, write_config):
    write_config("[source nowhere]\nmode = append\n")

    assert "nowhere" in mount.refuse().stderr


def test_a_misspelt_group_is_not_ignored(mount, write_config, sqlite):
    write_config(group(sqlite) + "[sauce other]\npath = other.db\n")

    assert "sauce" in mount.refuse().stderr


def test_a_malformed_file_is_named(mount, tmp_path):
    (tmp_path / "broken.ini").write_text("this is not INI\n")

    assert "broken.ini" in mount.refuse("--config", "broken.ini").stderr


def test_a_config_file_that_was_asked_for_must_exist(mount, sqlite):
    assert "absent.ini" in mount.refuse("--config", "absent.ini", sqlite).stderr


def test_a_name_that_is_neither_a_source_nor_a_file_fails(mount, write_config, sqlite):
    write_config(group(sqlite))

    assert "shpo" in mount.refuse("shpo").stderr


def test_with_no_sources_anywhere_the_mount_fails(mount):
    assert "source" in mount.refuse().stderr.lower()
