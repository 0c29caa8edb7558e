"""`spoolfs publish` lets nginx serve a schema."""

import json
import socket
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pytest

from postgres_server import HOST, free_port
from support.checks import assert_same
from support.servers import find_server, running
from support.tables import PEOPLE, PEOPLE_CSV, create_numbered, create_people, numbered_csv
from support.waiting import wait_until

OPENAPI_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
LOGIN = ["--user", "ada:sesame"]


class Site:
    def __init__(self, sandbox, mounted, port):
        self.sandbox, self.mounted, self.port = sandbox, mounted, port

    def request(self, path, *arguments):
        """The status and the body."""
        url = f"http://{HOST}:{self.port}{path}"
        done = self.sandbox.run(
            "curl", "-sg", "--noproxy", "*", "--path-as-is", "-w", "%{http_code}", *arguments, url
        )
        return int(done.stdout[-3:]), done.stdout[:-3]

    def put(self, path, text, *arguments):
        (self.sandbox.path / "body").write_text(text)
        return self.request(path, "-T", "body", *arguments)[0]


@pytest.fixture
def serve(sandbox, mount, db):
    create_people(db)
    db.execute("CREATE VIEW names AS SELECT name FROM people")
    sandbox.sh('echo "ada:$(openssl passwd -6 sesame)" > passwords')
    with ExitStack() as cleanup:

        def start(*arguments):
            site = Site(sandbox, mount(db, name='the "mount"'), free_port())
            sandbox.spoolfs(
                "publish", site.mounted.folder, "--out=site", f"--listen={HOST}:{site.port}", *arguments
            )
            command = [find_server("nginx"), "-p", "site", "-c", "nginx.conf", "-g", "daemon off;"]
            cleanup.enter_context(running(command, site.port, sandbox.path / "nginx-output", sandbox.env))
            return site

        yield start


@pytest.fixture
def writable(serve):
    return serve("--writable", "--password-file=passwords")


def test_get_gives_a_table_with_its_exact_length(serve, db):
    create_numbered(db, 50_000)
    site = serve()

    head, _, body = site.request("/numbered.csv", "-i", "-r", "0-9")[1].partition("\r\n\r\n")

    assert_same(body, numbered_csv(50_000))
    assert f"Content-Length: {len(body)}\r" in head and "text/csv; charset=utf-8" in head
    assert "ETag" not in head and "Last-Modified" not in head
    db.execute("DELETE FROM people WHERE id > 1")
    assert site.request("/names.jsonl") == (200, '{"name":"Ada"}\n')


def test_get_takes_limit_columns_and_find(serve, db):
    db.execute("INSERT INTO people VALUES (4, 'a/b &é%2F', 'Oslo')")
    site = serve()

    assert site.request("/people.csv?limit=2&columns=name%2Cid") == (200, "name,id\nAda,1\nBo,2\n")
    assert site.request("/people.csv?find=city:Oslo&offset=1&columns=id") == (200, "id\n4\n")
    assert site.request("/people.csv?find=city:Oslo&find=name%3Aa%2Fb+%26%C3%A9%252F&columns=id") == (
        200,
        "id\n4\n",
    )
    assert site.request("/people.csv?columns=nope")[0] == 500


def test_no_url_leaves_the_published_tables(serve, db):
    if db.engine == "postgres":
        db.execute("CREATE SCHEMA hidden; CREATE TABLE hidden.people AS SELECT 'secret' AS v")
    site = serve()
    paths = """/ /people.ddl /people.schema /nginx.conf /../.queries/ /../../.jobs/log
               /%2e%2e/hidden/people.csv /@where=id=1/people.csv /%40where=id=1/people.csv
               /people.csv?where=id=1 /people.csv?limit=1&where=id=1
               /people.csv?limit=1/@where=id=1 /people.csv?find=id:1/../../hidden /people.csv?%77here=id=1
               /people.csv?limit=1%26where=id=1 /people.csv?columns=id;where=1 /people.csv?limit=x"""

    for path in paths.split():
        assert site.request(path)[0] in ((500,) if ";" in path else (400, 404)), path
    assert site.request("/people.csv", "-H", "Host: example.org")[0] == 403


def test_a_site_is_read_only_by_default(serve, db):
    site = serve()

    assert site.put("/people.csv", "id,name,city\n") == 405
    assert site.request("/people.csv", "-X", "DELETE")[0] == 405
    assert db.contents("people") == PEOPLE


def test_put_loads_a_table_for_those_with_the_password(writable, db):
    row = '{"id": 9, "name": "Zed", "city": null}\n'
    assert writable.put("/people.jsonl", row) == writable.put("/people.jsonl", row, "--user", "ada:x") == 401
    assert writable.request("/people.csv")[0] == writable.request("/nothing.csv")[0] == 401

    assert writable.put("/people.jsonl", row, *LOGIN, "-H", "Transfer-Encoding: chunked") == 204

    assert db.contents("people") == [(9, "Zed", None)]
    assert writable.mounted.list() == ["names.csv", "people.csv"]


def test_what_one_client_read_does_not_hold_up_another(writable, db):
    for _ in range(20):
        assert writable.request("/people.csv", *LOGIN) == (200, PEOPLE_CSV)
        db.execute("DELETE FROM people")
        assert writable.put("/people.csv", PEOPLE_CSV, *LOGIN) == 204


@pytest.mark.parametrize(
    "path, body, status",
    [
        ("/people.csv", "id,name,city\n7,a,b\n7,c,d\n", 500),
        ("/people.csv", "", 500),
        ("/people.csv?limit=1", "id,name,city\n", 400),
        ("/names.csv", "name\n", 405),
        ("/new.csv", "a\n1\n", 405),
    ],
)
def test_a_refused_load_is_an_error_and_changes_nothing(writable, db, path, body, status):
    assert writable.put(path, body, *LOGIN) == status

    assert db.contents("people") == PEOPLE
    assert writable.mounted.list() == ["names.csv", "people.csv"]


@pytest.mark.parametrize(
    "framing", ["Content-Length: 999999\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n13\r\n"]
)
def test_an_upload_that_is_cut_off_loads_nothing(writable, db, sandbox, framing):
    head = "PUT /people.csv HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic YWRhOnNlc2FtZQ==\r\n"

    with socket.create_connection((HOST, writable.port)) as client:
        client.sendall(f"{head}{framing}id,name,city\n7,a,b\n\r\n".encode())

    wait_until(lambda: 'HTTP/1.1" 400' in (sandbox.path / "site/access.log").read_text(), "nginx gives it up")
    assert db.contents("people") == PEOPLE


@pytest.mark.parametrize("arguments", [[], ["--writable", "--password-file=passwords"]])
def test_the_description_is_valid_and_each_of_its_paths_answers(serve, db, arguments):
    db.create('it\'s "50%" $a;{é}', '"a ""b""" integer NOT NULL, c boolean', [(1, True)])
    db.create("People2", "id integer")
    site = serve(*arguments)

    description = json.loads(site.request("/openapi.json", *LOGIN)[1])

    jsonschema.Draft4Validator(json.loads(OPENAPI_SCHEMA.read_text())).validate(description)
    assert len(description["paths"]) == 8
    assert ("put" in description["paths"]["/people.csv"]) == bool(arguments)
    assert "put" not in description["paths"]["/names.csv"]
    for path, operations in description["paths"].items():
        status, body = site.request(path, *LOGIN)
        assert status == 200, path
        for line in body.splitlines() if path.endswith("jsonl") else []:
            reference = operations["get"]["responses"]["200"]["content"]["application/x-ndjson"]["schema"][
                "$ref"
            ]
            schema = description["components"]["schemas"][reference.rpartition("/")[2]]
            assert list(json.loads(line)) == list(schema["properties"])
            jsonschema.validate(
                {key: value for key, value in json.loads(line).items() if value is not None}, schema
            )


@pytest.mark.parametrize(
    "folder, arguments, reason",
    [
        ("mnt/shop/main", ["--writable"], "--password-file"),
        ("mnt/shop/main", ["--listen=0.0.0.0:8080"], "--password-file"),
        ("mnt/shop/main", ["--listen=[::]:8080"], "--password-file"),
        ("mnt/shop/main", ["--listen=127.0.0.1.example.org:80"], "IP address"),
        ("mnt/shop/main", ["--password-file=missing"], "cannot read"),
        ("mnt/shop/.queries", [], "not a schema"),
        ("mnt/shop", [], "not a schema"),
        (".", [], "not a schema"),
    ],
)
def test_an_unsafe_site_is_not_made(mount, sqlite, spoolfs, sandbox, folder, arguments, reason):
    mount(sqlite)

    result = spoolfs("publish", folder, "--out=site", *arguments, check=False)

    assert result.status == 2 and reason in result.stderr
    assert not (sandbox.path / "site").exists()


def test_a_mount_that_has_gone_is_not_taken_for_a_missing_table(serve):
    site = serve()

    site.mounted.close()

    assert (site.request("/people.csv")[0], site.request("/other.csv")[0]) == (503, 404)
