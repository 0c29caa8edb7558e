"""An upsert, or a replace that merges by key, stores every row or says why not."""

from postgres_server import PASSWORD_ROLE


def test_an_upsert_may_leave_out_a_required_column_of_rows_that_exist(mount, db):
    db.create("t", "id integer PRIMARY KEY, a text NOT NULL, b text", [(1, "kept", "old")])
    mounted = mount(db)

    mounted.load("@mode=upsert/t.csv", "id,b\n1,new\n")
    assert "null" in mounted.refuse("@mode=upsert/t.csv", "id,b\n1,newer\n2,added\n").lower()
    assert db.contents("t") == [(1, "kept", "new")]


def test_an_upsert_refuses_a_null_key(mount, db):
    db.create("t", "code text UNIQUE, b text")

    assert "null" in mount(db).refuse("@mode=upsert/@key=code/t.csv", "code,b\n,x\n")


def test_an_upsert_respells_a_key_that_matches_in_another_case(mount, sqlite):
    sqlite.create("t", "code text COLLATE NOCASE PRIMARY KEY, b text", [("abc", "old")])

    mount(sqlite).load("@mode=upsert/t.csv", "code,b\nABC,new\n")
    assert sqlite.contents("t") == [("ABC", "new")]


def test_a_merge_by_columns_that_are_not_unique_is_refused(mount, sqlite):
    sqlite.create("t", "id integer, b text", [(1, "a"), (1, "b")])
    sqlite.create("child", "id integer REFERENCES t (id)", [(1,)])

    assert "primary key" in mount(sqlite).refuse("t.csv", "id,b\n1,a\n")


def test_an_upsert_fails_if_a_policy_keeps_a_row_from_changing(mount, postgres, password):
    postgres.create("t", "id integer PRIMARY KEY, b text", [(1, "old"), (2, "old")])
    postgres.execute(
        f"""ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT ALL ON t TO {PASSWORD_ROLE};
            CREATE POLICY sees ON t FOR SELECT USING (true);
            CREATE POLICY changes ON t FOR UPDATE USING (id = 1)"""
    )
    mounted = mount("pg=" + postgres.server.url(postgres.database, PASSWORD_ROLE, password))

    assert "row-level security" in mounted.refuse("pg/public/@mode=upsert/t.csv", "id,b\n1,new\n2,new\n")
    mounted.load("pg/public/@mode=upsert/t.csv", "id,b\n1,new\n2,old\n")
    assert postgres.contents("t") == [(1, "new"), (2, "old")]


def test_a_merged_replace_fails_if_a_trigger_swallows_a_change(mount, postgres):
    postgres.create("t", "id integer PRIMARY KEY, b text", [(1, "old")])
    postgres.create("child", "id integer REFERENCES t")
    postgres.execute(
        """CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
           CREATE TRIGGER swallow BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION swallow()"""
    )

    assert "triggers=no" in mount(postgres).refuse("t.csv", "id,b\n1,new\n")
