"""Collections as files and as tables."""

import datetime
import json
from contextlib import closing

import pytest
from bson import Binary, Code, Decimal128, Int64, MaxKey, ObjectId, Regex, Timestamp
from bson.raw_bson import RawBSONDocument

from postgres_server import HOST, free_port
from support.checks import assert_same, names_line
from support.jobs import refuse_job, run_job
from support.more_databases import Mongo, mongo_server
from support.tables import PEOPLE, create_people
from test_driver_contract import HARD_VALUES, hard_columns

pytestmark = pytest.mark.timeout(120)

MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5, 6000, datetime.timezone.utc)
EVERY_TYPE = [
    *(
        1,
        Int64(1),
        1.0,
        0.1,
        float("inf"),
        Decimal128("1.50"),
        "1",
        "a\0é",
        True,
        None,
        MOMENT,
        ObjectId(),
        b"\0",
    ),
    *(
        Binary(b"1", 128),
        Regex("a", "i"),
        Timestamp(1, 2),
        Code("f"),
        MaxKey(),
        [1, [Int64(2)]],
        {"a": {"b": None}},
    ),
]


@pytest.fixture
def mongo(new_mongodb):
    return new_mongodb("docs").mongo


@pytest.fixture
def mounted(mount, mongo):
    mounted = mount(mongo.argument)
    mounted.folder = mounted.path / mongo.folder
    return mounted


def stored_bytes(mongo, name):
    collection = mongo.collections[name]
    raw = collection.with_options(
        codec_options=collection.codec_options.with_options(document_class=RawBSONDocument)
    )
    return [document.raw for document in raw.find(sort=[("_id", 1)])]


def test_json_lines_lose_no_type(mounted, mongo, sandbox, sh):
    mongo.collections.c.insert_many(
        [{"_id": -1}, *({"_id": n, "v": value} for n, value in enumerate(EVERY_TYPE))]
    )
    source = f"--source={mongo.argument}"

    assert mounted.list() == ["c.jsonl"]
    mounted.load("written.jsonl", mounted.read("c.jsonl"))
    sh(f"cp {mounted.folder}/c.jsonl {mounted.folder}/copied.jsonl")
    run_job(sandbox, source, f"from={mongo.folder}/c", f"to={mongo.folder}/by_job")
    run_job(sandbox, source, f"from={mongo.folder}/c", "to=./c.jsonl")

    assert (sandbox.path / "c.jsonl").read_text() == mounted.read("c.jsonl")
    for name in ("written", "copied", "by_job"):
        assert stored_bytes(mongo, name) == stored_bytes(mongo, "c"), name


@pytest.mark.concurrency
def test_shards_cover_keys_of_every_type(mounted, mongo):
    mongo.collections.c.insert_many({"_id": key} for n in range(900) for key in (n, f"k{n}", ObjectId()))

    whole = mounted.read("@shards=1/c.jsonl")

    assert whole.count("\n") == 2700
    assert_same(mounted.read("@shards=7/c.jsonl"), whole)


def test_a_collection_becomes_a_table_with_a_column_for_each_field(sandbox, mongo, postgres):
    key = ObjectId()
    mongo.collections.c.insert_many(
        [{"_id": key, "n": 1, "at": MOMENT}, {"n": 2.5, "tags": {"a": [0.1, "x"]}}]
    )

    run_job(
        sandbox,
        postgres,
        f"--source={mongo.argument}",
        f"from={mongo.folder}/c",
        "to=pg/public",
        "validate=checksum",
    )

    assert postgres.column_types("c") == {
        "_id": "text",
        "n": "double precision",
        "at": "timestamp with time zone",
        "tags": "json",
    }
    first, second = postgres.contents("c")
    assert first == (str(key), 1, MOMENT, None) and second[1:] == (2.5, None, {"a": [0.1, "x"]})


@pytest.mark.parametrize("way", ["cp", "job"])
def test_a_table_goes_through_and_back_unchanged(mount, mongo, db, sandbox, sh, way):
    db.create("t", f"{hard_columns(db)}, day date, at timestamp, price numeric(9,2), flag boolean")
    for n, row in enumerate(HARD_VALUES):
        more = (
            ("2020-01-02", f"2020-01-02 03:04:05.00100{n % 2}".rstrip("0"), 1.25, True) if n else (None,) * 4
        )
        db.rows(f"INSERT INTO t VALUES ({', '.join('?' * 9)})", *row, *more)
    mounted = mount(db, mongo.argument)

    for origin, target in (
        (f"{db.folder}/t", f"{mongo.folder}/t"),
        (f"{mongo.folder}/t", f"{db.folder}/back"),
    ):
        if way == "cp":
            sh(f"cp mnt/{origin}.jsonl mnt/{target}.jsonl")
        else:
            run_job(
                sandbox,
                db,
                f"--source={mongo.argument}",
                f"from={origin}",
                f"to={target}",
                "validate=checksum",
            )

    assert db.contents("back") == db.contents("t") and db.primary_key("back") == ["id"]
    assert mounted.read("back.csv") == mounted.read("t.csv")


def test_a_replace_is_all_or_nothing_and_keeps_the_indexes(mounted, mongo):
    mongo.collections.c.insert_one({"_id": 0, "code": "old"})
    mongo.collections.c.create_index("code", unique=True, name="one_code")

    assert names_line(mounted.refuse("c.jsonl", '{"code": "a"}\n{"code": "a"}\n'), 2)
    assert "rounded" in mounted.refuse("c.jsonl", '{"code": [0.12345678901234567890123]}\n')
    assert mongo.documents("c") == [
        {"_id": 0, "code": "old"}
    ] and mongo.collections.list_collection_names() == ["c"]

    mounted.load("c.csv", "_id,code,n\n1,007,2\n")
    assert mongo.documents("c") == [{"_id": 1, "code": "007", "n": 2}]
    assert "one_code" in mongo.collections.c.index_information()


def test_an_append_and_an_upsert_are_transactions(mounted, mongo):
    mongo.collections.c.insert_one({"_id": 1, "a": 1})

    mounted.refuse("c.jsonl", "".join(f'{{"_id": {n}}}\n' for n in [*range(2, 30_000), 1]), append=True)
    mounted.load("c.jsonl", '{"_id": 2}\n', append=True)
    mounted.load("@mode=upsert/c.jsonl", '{"_id": 1, "b": 2}\n{"_id": 3}\n')

    assert mongo.documents("c") == [{"_id": 1, "a": 1, "b": 2}, {"_id": 2}, {"_id": 3}]


def test_a_lone_server_appends_only_by_shards_and_is_found_after_a_restart(sandbox, mount, tmp_path):
    (tmp_path / "data").mkdir()
    port = free_port()
    with mongo_server(tmp_path / "data", port, False), closing(Mongo(port, "d").client) as client:
        source = f"docs=mongodb://{HOST}:{port}/d"
        keys = [f"--source={source}", "from=range:1..3", "to=docs/d/c"]
        run_job(sandbox, *keys)

        assert "commit=shard" in refuse_job(sandbox, *keys, "mode=append")
        run_job(sandbox, keys[0], "from=range:4..6", keys[2], "mode=append", "commit=shard")
        mounted = mount(source)
        assert sorted(mounted.read("docs/d/c.csv").split()) == [*"123456", "n"]
        client.admin.command("fsync")

    with mongo_server(tmp_path / "data", port, False):
        assert mounted.read("docs/d/c.csv").count("\n") == 7


def test_selections(mounted, mongo):
    key = ObjectId()
    mongo.collections.c.insert_many([{"_id": key, "n": 1}, {"n": 2}, {"n": 3}])

    assert mounted.read('@where={"n": {"$gt": 1}}/@order=n:desc/@limit=1/@columns=n/c.csv') == "n\n3\n"
    assert mounted.read(f"@find=_id:{key}/@columns=n/c.csv") == "n\n1\n"
    assert json.loads(mounted.read("@find=n:2/c.jsonl"))["n"] == 2


def test_a_schema_goes_a_collection_at_a_time(sandbox, mongo, sqlite):
    create_people(sqlite, "a")
    create_people(sqlite, "b")
    keys = [sqlite, f"--source={mongo.argument}", "from=shop/main", f"to={mongo.folder}"]

    assert "commit=table" in refuse_job(sandbox, *keys)
    assert "mongodb driver has no mode=sync" in refuse_job(sandbox, *keys, "mode=sync")
    assert mongo.collections.list_collection_names() == []
    run_job(sandbox, *keys, "commit=table")

    assert sorted(mongo.collections.list_collection_names()) == ["a", "b"]
    assert [tuple(document.values())[1:] for document in mongo.documents("b")] == PEOPLE


@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_object_ids_do_not_come_back_as_text(mounted, mongo, mode):
    documents = [{"_id": ObjectId(), "a": 1}]
    mongo.collections.c.insert_many(documents)

    assert ".jsonl" in mounted.refuse(f"@mode={mode}/c.csv", mounted.read("c.csv"))
    assert mongo.documents("c") == documents


def test_what_would_go_wrong_without_a_word_is_refused(sandbox, mounted, mongo):
    mongo.collections.c.insert_one({"_id": 1})
    mongo.collections.create_collection("ring", capped=True, size=4096, max=1)
    copy = ["from=range:1..3", f"to={mongo.folder}/new"]

    assert "a.b" in mounted.refuse("@mode=upsert/c.csv", "_id,a.b\n1,2\n")
    assert "capped" in mounted.refuse("ring.csv", "n\n1\n2\n")
    assert "w=0" in refuse_job(sandbox, f"--source={mongo.argument}&w=0", *copy)
    assert "resume" in refuse_job(sandbox, f"--source={mongo.argument}", *copy, "commit=shard", "resume=yes")


def test_a_copy_of_documents_passes_its_checksum(sandbox, mongo):
    mongo.collections.c.insert_many([{"_id": 1, "v": MOMENT, "w": [1, Int64(2)]}, {"_id": 2, "v": 1.5}])
    keys = [f"from={mongo.folder}/c", f"to={mongo.folder}/d", "validate=checksum"]

    run_job(sandbox, f"--source={mongo.argument}", *keys)

    assert mongo.documents("d") == mongo.documents("c")
