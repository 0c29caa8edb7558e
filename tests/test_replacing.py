"""A replace changes the rows of one table, and nothing around them."""

import pytest

from support.tables import PEOPLE, PEOPLE_CSV, create_people

NEW_CSV = "id,name,city\n4,Di,Rome\n"
MODES = pytest.mark.parametrize("mode", ["replace", "truncate"])


@MODES
def test_triggers_stay_and_fire(mount, db, mode):
    create_people(db)
    db.create("seen", "name text")
    if db.engine == "sqlite":
        db.execute("CREATE TRIGGER note AFTER INSERT ON people BEGIN INSERT INTO seen VALUES (new.name); END")
    else:
        db.execute(
            """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN INSERT INTO seen VALUES (new.name); RETURN NULL; END';
               CREATE TRIGGER note AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION note()"""
        )

    mount(db).load(f"@mode={mode}/people.csv", NEW_CSV)

    db.execute("INSERT INTO people VALUES (5, 'Ed', NULL)")
    assert db.contents("seen") == [("Di",), ("Ed",)]


@MODES
def test_grants_and_comments_stay(mount, postgres, mode):
    create_people(postgres)
    postgres.execute(
        """GRANT SELECT, UPDATE (city) ON people TO pg_monitor;
           CREATE INDEX by_name ON people (name);
           COMMENT ON INDEX by_name IS 'for searches'; COMMENT ON TABLE people IS 'everyone'"""
    )
    facts = """SELECT relname, relacl::text, obj_description(oid, 'pg_class'),
                      has_column_privilege('pg_monitor', 'people', 'city', 'UPDATE')
               FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"""
    before = postgres.rows(facts)

    mount(postgres).load(f"@mode={mode}/people.csv", NEW_CSV)

    assert postgres.rows(facts) == before
    assert postgres.count("people") == 1


@MODES
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "NO ACTION"])
def test_a_replace_never_reaches_into_another_table(mount, db, mode, action):
    create_people(db)
    pets = [(1, 1), (2, 2)]
    db.create(
        "pets", f"id integer, owner integer REFERENCES people ON DELETE {action} ON UPDATE {action}", pets
    )
    mounted = mount(db)

    assert "pets" in mounted.refuse(f"@mode={mode}/people.csv", NEW_CSV)
    mounted.assert_left_alone(db, "people", PEOPLE)
    assert db.contents("pets") == pets

    mounted.load("people.csv", PEOPLE_CSV.replace("Ada", "Eve").replace("3,Cy,Oslo\n", ""))
    assert db.contents("people") == [(1, "Eve", "London"), PEOPLE[1]]
    assert db.contents("pets") == pets
