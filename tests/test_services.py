""".services: plug-in views are assembled into versioned hubs."""

import errno
import json

import pytest

from support.checks import NOT_WRITABLE, fails_with
from support.jobs import run_job
from support.services import INTERFACES, PLUGINS, Service
from support.tables import create_people

HUB = [(1, "from crm", "EUR"), (2, "from web", "USD")]


@pytest.fixture
def service(mount, db):
    return Service(mount(db), db)


@pytest.fixture
def deployed(service):
    service.deploy_example()
    return service


def views(service):
    return [name.removesuffix(".csv") for name in service.mounted.list()]


def test_a_new_service_has_its_files_and_shows_nowhere_else(service, db, sandbox, other_db):
    files = "batches.csv ctl interfaces.csv manifest.json plugins.csv rules versions versions.csv"
    create_people(db)

    assert service.mounted.list(service.path.parent) == ["products"]
    assert service.mounted.list(service.path) == files.split()
    assert (service.read("interfaces.csv"), service.read("plugins.csv")) == (INTERFACES, PLUGINS)
    assert service.read("versions.csv") == "version,built,published,state,error\n"
    assert service.mounted.list() == ["people.csv"]
    report = run_job(sandbox, db, other_db, f"from={db.folder}", f"to={other_db.folder}")
    assert other_db.tables() == ["people"] and report["left_out"] == []


def test_a_hub_joins_its_plugins_in_order(deployed, db):
    assert db.rows("SELECT * FROM products") == HUB

    deployed.plug("web", "crm")
    deployed.order("build")
    assert db.rows("SELECT * FROM products") == HUB
    deployed.order("publish")

    assert deployed.mounted.read("products.csv") == "id,name,currency\n2,from web,USD\n1,from crm,EUR\n"
    assert deployed.states() == ["superseded", "superseded", "published"]
    assert all(row["built"] <= row["published"] for row in deployed.rows("versions"))
    assert deployed.mounted.list(deployed.path / "versions") == ["1.sql", "2.sql", "3.sql"]


def test_the_kept_code_runs_in_the_database_itself(deployed, db):
    deployed.plug("web")
    deployed.order("deploy")

    db.execute(deployed.read("versions/2.sql"))

    assert db.rows("SELECT * FROM products") == HUB


def test_an_interface_without_plugins_gives_an_empty_hub(service):
    service.define()
    service.order("deploy")

    assert service.mounted.read("products.csv") == "id,name,currency\n"


def test_rule_views_can_be_published_before_the_plugins_that_read_them(service, db):
    service.define()
    service.plug("crm", "web")

    assert 'plug-in "crm": there is no view' in service.refuse("build")
    assert service.states() == []
    service.order("deploy rules")
    service.create_plugins()
    service.order("deploy")

    db.execute("INSERT INTO product_rules VALUES ('web', 'USD')")
    assert db.rows("SELECT * FROM products") == HUB[1:]


def test_rules_change_through_their_file_or_their_view(deployed, db, sh):
    sh(
        f"sed -i s/EUR/CHF/ {deployed.path}/rules/product.csv; "
        f"echo web,1 >> {deployed.path}/rules/product.csv"
    )
    assert db.value("SELECT currency FROM products WHERE id = 1") == "CHF"

    db.execute("DELETE FROM product_rules WHERE currency IN ('CHF', 'USD')")
    db.execute("INSERT INTO product_rules VALUES ('web', '11'), ('web', '11'), ('web', NULL)")
    db.execute("UPDATE product_rules SET currency = coalesce(currency, '') || '1'")

    assert sorted(row["currency"] for row in deployed.rows("rules/product")) == ["1", "11", "111", "111"]


def test_the_file_of_rules_follows_the_tags(deployed, db):
    deployed.define(tags="region, currency")
    assert deployed.read("rules/product.csv") == "plugin,region,currency\ncrm,,EUR\nweb,,USD\n"
    deployed.load("rules/product.csv", "plugin,region,currency\ncrm,north,EUR\n")
    deployed.order("deploy")
    assert db.rows("SELECT * FROM product_rules") == [("crm", "north", "EUR")]

    deployed.define()
    deployed.load("rules/product.csv", "plugin,currency\ncrm,EUR\nweb,USD\n")

    assert deployed.read("rules/product.csv") == "plugin,currency\ncrm,EUR\nweb,USD\n"
    assert '"colour"' in deployed.mounted.refuse(
        deployed.path / "rules/product.csv", "plugin,colour\ncrm,red\n"
    )
    assert "interfaces.csv" in deployed.mounted.refuse(deployed.path / "rules/other.csv", "plugin\ncrm\n")


def test_an_older_version_returns_under_the_views_that_read_it(deployed, db):
    db.execute("CREATE VIEW names AS SELECT name FROM products")
    deployed.define(columns="extra,name,id", tags="region,currency")
    deployed.order("deploy")
    assert db.rows("SELECT * FROM products") == [(0, "from crm", 1), (0, "from web", 2)]

    deployed.order("publish 2")

    assert db.rows("SELECT * FROM products") == HUB
    assert db.rows("SELECT * FROM names") == [("from crm",), ("from web",)]
    assert deployed.states() == ["superseded", "published", "superseded"]


def test_a_hub_whose_columns_change_keeps_its_grants_owner_and_comment(mount, postgres, password):
    service = Service(mount(postgres), postgres)
    service.deploy_example()
    postgres.execute(
        """GRANT SELECT ON products TO pg_monitor WITH GRANT OPTION;
           GRANT UPDATE (name) ON products TO PUBLIC;
           COMMENT ON VIEW products IS 'it''s ours'; ALTER VIEW products OWNER TO pg_read_all_data;
           ALTER VIEW products SET (security_barrier); COMMENT ON COLUMN products.name IS 'shown';
           ALTER VIEW products ALTER name SET DEFAULT 'x';
           CREATE RULE r AS ON INSERT TO products DO INSTEAD NOTHING;
           ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO PUBLIC"""
    )
    query = """SELECT relowner, relacl::text, obj_description(oid), attacl::text, reloptions, atthasdef,
               col_description(oid, attnum), (SELECT count(*) FROM pg_rewrite WHERE ev_class = c.oid)
               FROM pg_class c
               JOIN pg_attribute ON attrelid = oid AND attname = 'name' WHERE relname = 'products'"""
    before = postgres.rows(query)

    for columns in ("id,name,currency", "name"):
        service.define(columns=columns)
        service.order("deploy")

        assert postgres.rows(query) == before


@pytest.mark.parametrize(
    "breakage", ["a plug-in is gone", "a reader needs a column", "a plug-in needs a tag"]
)
def test_a_failed_publish_is_recorded_and_leaves_the_last_version(deployed, db, breakage):
    db.execute(
        "CREATE VIEW names AS SELECT name FROM products; "
        "CREATE VIEW new_products AS SELECT * FROM web_products"
    )
    deployed.define(
        columns="id" if "column" in breakage else "id,name",
        tags="region" if "tag" in breakage else "currency,region",
    )
    deployed.plug("crm", "new")
    deployed.order("build")
    if "gone" in breakage:
        db.execute("DROP VIEW new_products")

    message = deployed.refuse("publish")

    assert deployed.states() == ["superseded", "published", "failed"]
    assert deployed.rows("versions")[-1]["error"] in message
    assert db.rows("SELECT * FROM products") == HUB
    assert db.rows("SELECT * FROM product_rules ORDER BY 1") == [("crm", "EUR"), ("web", "USD")]


@pytest.mark.parametrize(
    "interface, plugin, reason",
    [
        (
            'p,hub,"id,price",,,',
            "crm,p,crm_products,1,",
            'plug-in "crm": its view crm_products has no column "price"',
        ),
        ("p,hub,id,,,", "crm,q,crm_products,1,", 'no interface "q"'),
        ('p,hub,"id,ID",,,', "", "twice"),
        ("p,hub,id,r,plugin,", "", "twice"),
        ("p,hub,id,,a,", "", "no rule_view"),
        ("p,hub,id,hub,,", "", "two views"),
        ("p,a.b.c,id,,,", "", "SCHEMA.VIEW"),
    ],
)
def test_a_build_names_what_is_wrong(deployed, interface, plugin, reason):
    deployed.load("interfaces.csv", f"{INTERFACES}{interface}\n")
    deployed.load("plugins.csv", PLUGINS + plugin)

    assert reason in deployed.refuse("deploy")
    assert len(deployed.states()) == 2


@pytest.mark.parametrize(
    "line, reason", [("publish 3", "no version 3"), ("build 2", "write build"), ("go", "write build")]
)
def test_a_bad_order_fails_the_echo(deployed, sh, line, reason):
    assert sh(f"echo {line} > {deployed.path}/ctl", check=False).status == 1
    assert reason in deployed.mounted.last_error()


def test_prune_drops_only_what_the_service_made(deployed, db):
    for hub in ("second", "third"):
        deployed.define(hub=hub)
        deployed.order("deploy")
    db.execute("DROP VIEW second; CREATE VIEW second AS SELECT 1 AS mine")
    assert "products" in views(deployed)

    deployed.order("publish prune")

    assert views(deployed) == ["crm_products", "product_rules", "second", "third", "web_products"]
    assert "did not make it" in deployed.refuse("publish 3")
    assert db.rows("SELECT * FROM second") == [(1,)]


def test_prune_leaves_no_reader_without_its_view(deployed, db):
    deployed.load("interfaces.csv", INTERFACES)
    deployed.load("plugins.csv", PLUGINS)

    assert "_products" in deployed.refuse("deploy prune")
    assert db.rows("SELECT * FROM products") == HUB


def test_names_stay_text(service, db):
    db.execute("""CREATE VIEW "a.b'; --" AS SELECT 1 AS "x""y", 2 AS ":z" """)
    service.load("interfaces.csv", INTERFACES + 'i/1,the hub\',"x""y, :Z",the rules,"a""b,order",\n')
    service.load("plugins.csv", PLUGINS + f'p,i/1,"{db.schema}.""a.b\'; --""",,\n')
    service.load("rules/i%2F1.csv", 'plugin,"a""b",order\np,1,2\n')

    service.order("deploy")

    assert service.mounted.read("the hub'.csv") == '"x""y",:Z\n1,2\n'
    assert db.rows('SELECT * FROM "the rules"') == [("p", "1", "2")]


def test_a_manifest_installs_the_service_in_another_database(mount, db, other_db, sh):
    mounted = mount(db, other_db)
    first, second = Service(mounted, db), Service(mounted, other_db)
    first.deploy_example()

    sh(f"cp {first.path}/manifest.json {second.path}/")
    assert "only the rule views" in mounted.log()
    second.create_plugins()
    sh(f"cp {first.path}/manifest.json {second.path}/")

    assert other_db.rows("SELECT * FROM products") == HUB
    assert second.read("manifest.json") == first.read("manifest.json")
    assert json.loads(first.read("manifest.json"))["rules"]["product"][0] == {
        "plugin": "crm",
        "currency": "EUR",
    }


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"format": 2}, "upgrade"),
        ({"plugins": None}, '"plugins" is not an array'),
        ({"rules": {"product": [{"plugin": "x", "colour": "red"}]}}, '"colour"'),
        ({"rules": {"other": []}}, '"other", which is no interface'),
        ({"plugins": [{"plugin": "x", "interface": "product", "view": "typo"}]}, "no view"),
        (
            {"plugins": [{"plugin": "x", "interface": "product", "view": "product_rules"}], "rules": {}},
            'no column "id"',
        ),
    ],
)
def test_a_bad_manifest_changes_nothing(deployed, db, change, reason):
    before = deployed.read("manifest.json")
    text = json.dumps({**json.loads(before), **change}, indent=1)

    assert reason in deployed.mounted.refuse(deployed.path / "manifest.json", text)
    assert deployed.read("manifest.json") == before and db.rows("SELECT * FROM products") == HUB


def test_services_are_apart_and_outlive_the_mount(deployed, mount, db):
    other = Service(deployed.mounted, db, "other")
    other.define()
    assert "did not make it" in other.refuse("deploy")

    again = mount(db, "--read-only")

    assert again.read(again.path / "db/.services/products/manifest.json") == deployed.read("manifest.json")
    for name in ("ctl", "plugins.csv", "manifest.json"):
        with fails_with(errno.EROFS, errno.EACCES):
            (again.path / "db/.services/products" / name).write_text("build\n")


@pytest.mark.parametrize(
    "name", ["versions.csv", "batches.csv", "versions/1.sql", "plugin.csv", "@limit=1/plugins.csv"]
)
def test_the_other_files_cannot_be_written(deployed, name):
    with fails_with(*NOT_WRITABLE):
        (deployed.path / name).write_text(PLUGINS)


def test_removing_a_service_needs_allow_drop(service, mount, db):
    service.define()
    service.order("deploy")
    with fails_with(errno.EPERM):
        service.path.rmdir()

    dropping = mount(db, "--allow-drop")
    (dropping.path / "db/.services/products").rmdir()

    assert dropping.list() == [] and db.tables() == ["_spoolfs_services"]


def test_a_service_from_a_later_version_is_refused(service, db):
    db.execute("UPDATE _spoolfs_services SET format = 2")

    with fails_with(errno.EIO):
        service.read("plugins.csv")
    assert "upgrade" in service.mounted.last_error()


def test_a_column_that_has_gone_is_never_taken_for_a_string(mount, sqlite):
    service = Service(mount(sqlite), sqlite)
    service.deploy_example()
    sqlite.execute('CREATE VIEW quoted AS SELECT "name" FROM products')

    service.define(columns="id")
    assert '"quoted" would break' in service.refuse("deploy")
    sqlite.execute("DROP VIEW web_products; CREATE VIEW web_products AS SELECT 2 AS id, 'USD' AS currency")
    assert "no such column" in service.refuse("publish 2")


def test_a_hub_cannot_read_itself(deployed, db):
    deployed.load("plugins.csv", PLUGINS + "self,product,products,1,\n")

    deployed.refuse("deploy")
    assert db.rows("SELECT * FROM products") == HUB


def test_floats_and_exact_numbers_do_not_mix(mount, postgres):
    postgres.execute(
        "CREATE VIEW a_products AS SELECT 1::bigint AS id; CREATE VIEW b_products AS SELECT 1.5::real AS id"
    )
    service = Service(mount(postgres), postgres)
    service.define(columns="id")
    service.plug("a", "b")

    assert 'plug-in "b": column "id" is a float' in service.refuse("build")


def test_a_version_of_rules_alone_prunes_no_hub(deployed, db):
    assert "every hub" in deployed.refuse("deploy rules prune")
    assert db.rows("SELECT * FROM products") == HUB


def test_rules_whose_tags_have_changed_can_be_edited_but_not_appended_blindly(deployed, sh):
    deployed.define(tags="region,currency")
    deployed.order("deploy")
    rules = deployed.path / "rules/product.csv"

    deployed.mounted.refuse(rules, "new,north,EUR\n", append=True)
    sh(f"sed -i s/crm,/crm,north/ {rules}")

    assert deployed.rows("rules/product")[0] == {"plugin": "crm", "region": "north", "currency": "EUR"}
