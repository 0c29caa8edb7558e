"""The rows of the table: for each piece of work, the usual client's command and ours."""

import shlex
from dataclasses import dataclass

from benchmark import results
from benchmark.site import RAW_LINES, Site

SQLITE_SOURCE = "data/source.db"
SQLITE_TARGET = "target.db"
RUN = '/usr/bin/time --format=%M --append --output=peak-kilobytes "$SPOOLFS_BINARY" run'


@dataclass(frozen=True)
class Command:
    script: str  # for bash, in the site's folder
    result: results.Reader | None  # where its rows end up, if anywhere
    stdin: str = ""


@dataclass(frozen=True)
class Work:
    """What spoolfs does. Its sources are mounted on mnt, unless it is a job."""

    command: Command
    sources: list[str]
    is_job: bool = False


@dataclass(frozen=True)
class Workload:
    name: str
    peer_name: str
    peer: Command
    ours: Work
    floor: float | None = None
    aim: float | None = None
    needs: str | None = None  # a program that may not be installed


@dataclass(frozen=True)
class Place:
    """A database, as spoolfs names it and as results reads it."""

    source: str
    schema: str
    result: results.Reader | None = None


def postgres(site: Site, database: str) -> Place:
    return Place(site.server.url(database), "public", results.postgres_database(database))


SQLITE_FROM = Place(SQLITE_SOURCE, "main")
SQLITE_TO = Place(SQLITE_TARGET, "main", results.sqlite_target)
FILES = {"csv": results.csv_files, "jsonl": results.jsonl_files}


def files(site: Site, folder: str, extension: str) -> str:
    return " ".join(f"{folder}/{table}.{extension}" for table in site.shape.tables)


def export(site: Site, origin: Place, extension: str) -> Work:
    names = files(site, f"mnt/a/{origin.schema}", extension)
    script = f"cat {names} > out/t.{extension}" if site.shape.table_count == 1 else f"cp {names} out/"
    return Work(Command(script, FILES[extension]), [f"a={origin.source}"])


def load(site: Site, target: Place, extension: str, options: str = "") -> Work:
    script = f"cp {files(site, 'data', extension)} mnt/b/{target.schema}/{options}"
    return Work(Command(script, target.result), [f"b={target.source}"])


def copy(site: Site, origin: Place, target: Place) -> Work:
    script = f"cp {files(site, f'mnt/a/{origin.schema}', 'csv')} mnt/b/{target.schema}/"
    return Work(Command(script, target.result), [f"a={origin.source}", f"b={target.source}"])


def job(site: Site, origin: Place, target: Place) -> Work:
    table = "/t" if site.shape.table_count == 1 else ""
    script = (
        f"{RUN} --source a={origin.source} --source b={target.source} "
        f"from=a/{origin.schema}{table} to=b/{target.schema}{table}"
    )
    return Work(Command(script, target.result), [], is_job=True)


def psql(site: Site, database: str, template: str, result: results.Reader | None) -> Command:
    return Command(site.psql_command(database), result, site.for_each_table(template))


def postgres_workloads(site: Site) -> list[Workload]:
    source, target, indexed = (postgres(site, database) for database in ("source", "target", "indexed"))
    to_csv = r"\copy TABLE_NAME TO 'out/TABLE_NAME.csv' (FORMAT csv, HEADER)"
    to_jsonl = rf"\copy (SELECT row_to_json(r) FROM TABLE_NAME r) TO 'out/TABLE_NAME.jsonl' {RAW_LINES}"
    from_csv = r"\copy TABLE_NAME FROM 'data/TABLE_NAME.csv' (FORMAT csv, HEADER)"
    from_jsonl = rf"""BEGIN;
        CREATE TEMPORARY TABLE staged (doc jsonb) ON COMMIT DROP;
        \copy staged FROM 'data/TABLE_NAME.jsonl' {RAW_LINES}
        INSERT INTO TABLE_NAME SELECT r.* FROM staged, jsonb_populate_record(NULL::TABLE_NAME, doc) r;
        COMMIT;"""
    return [
        Workload(
            "PostgreSQL to CSV",
            r"psql \copy to",
            psql(site, "source", to_csv, results.csv_files),
            export(site, source, "csv"),
            floor=1.3,
            aim=1.8,
        ),
        Workload(
            "PostgreSQL to JSON Lines",
            "psql, row_to_json",
            psql(site, "source", to_jsonl, results.jsonl_files),
            export(site, source, "jsonl"),
            floor=3,
            aim=5,
        ),
        Workload(
            "CSV to PostgreSQL",
            r"psql \copy from",
            psql(site, "target", from_csv, target.result),
            load(site, target, "csv"),
            floor=1.15,
            aim=1.5,
        ),
        Workload(
            "CSV to PostgreSQL, 3 indexes, truncate",
            r"TRUNCATE, \copy",
            psql(site, "indexed", f"BEGIN; TRUNCATE TABLE_NAME;\n{from_csv}\nCOMMIT;", indexed.result),
            load(site, indexed, "csv", "@mode=truncate/"),
            floor=1.7,
            aim=2.3,
        ),
        Workload(
            "JSON Lines to PostgreSQL",
            r"\copy to jsonb, INSERT",
            psql(site, "target", from_jsonl, target.result),
            load(site, target, "jsonl"),
            floor=4,
            aim=8,
        ),
    ]


def json_object(site: Site) -> str:
    """A function takes at most 127 arguments, so further columns are inserted into the first object."""
    names = [column.name for column in site.shape.columns]
    expression = "json_object(" + ", ".join(f"'{name}', {name}" for name in names[:63]) + ")"
    for start in range(63, len(names), 63):
        pairs = ", ".join(f"'$.{name}', {name}" for name in names[start : start + 63])
        expression = f"json_insert({expression}, {pairs})"
    return expression


def sqlite_workloads(site: Site) -> list[Workload]:
    to_csv = site.for_each_table(".once out/TABLE_NAME.csv\nSELECT * FROM TABLE_NAME;")
    to_jsonl = site.for_each_table(f".once out/TABLE_NAME.jsonl\nSELECT {json_object(site)} FROM TABLE_NAME;")
    from_csv = site.for_each_table(".import --csv --skip 1 data/TABLE_NAME.csv TABLE_NAME")
    return [
        Workload(
            "SQLite to CSV",
            "sqlite3 -csv",
            Command(f"sqlite3 -bail -csv -header {SQLITE_SOURCE}", results.csv_files, to_csv),
            export(site, SQLITE_FROM, "csv"),
            floor=3.5,
            aim=6,
        ),
        Workload(
            "SQLite to JSON Lines",
            "sqlite3, json_object",
            Command(f"sqlite3 -bail {SQLITE_SOURCE}", results.jsonl_files, to_jsonl),
            export(site, SQLITE_FROM, "jsonl"),
            floor=3,
            aim=4.5,
        ),
        Workload(
            "CSV to SQLite",
            "sqlite3 .import",
            Command(f"sqlite3 -bail {SQLITE_TARGET}", results.sqlite_target, from_csv),
            load(site, SQLITE_TO, "csv"),
            floor=2.5,
            aim=4,
        ),
    ]


def copy_workloads(site: Site) -> list[Workload]:
    source, target = postgres(site, "source"), postgres(site, "target")
    psql_from, psql_to = site.psql_command("source"), site.psql_command("target")

    def pipe(producer: str, consumer: str, place: Place) -> Command:
        return Command(site.for_each_table(f"{producer} | {consumer}"), place.result)

    within_postgres = pipe(
        rf"{psql_from} -c '\copy TABLE_NAME TO STDOUT'",
        rf"{psql_to} -c '\copy TABLE_NAME FROM STDIN'",
        target,
    )
    to_postgres = pipe(
        f"sqlite3 -csv {SQLITE_SOURCE} 'SELECT * FROM TABLE_NAME'",
        rf"{psql_to} -c '\copy TABLE_NAME FROM STDIN (FORMAT csv)'",
        target,
    )
    to_sqlite = pipe(
        rf"{psql_from} -c '\copy TABLE_NAME TO STDOUT (FORMAT csv)'",
        f"sqlite3 -bail {SQLITE_TARGET} '.import --csv /dev/stdin TABLE_NAME'",
        SQLITE_TO,
    )
    return [
        Workload(
            "PostgreSQL to PostgreSQL, job",
            "psql | psql",
            within_postgres,
            job(site, source, target),
            1.15,
            1.4,
        ),
        Workload(
            "SQLite to PostgreSQL, job", "sqlite3 | psql", to_postgres, job(site, SQLITE_FROM, target), 1.4, 2
        ),
        Workload(
            "PostgreSQL to SQLite, job", "psql | sqlite3", to_sqlite, job(site, source, SQLITE_TO), 2, 3
        ),
        Workload(
            "SQLite to PostgreSQL, cp", "sqlite3 | psql", to_postgres, copy(site, SQLITE_FROM, target), 1.2, 2
        ),
        Workload(
            "PostgreSQL to SQLite, cp", "psql | sqlite3", to_sqlite, copy(site, source, SQLITE_TO), 1.2, 3
        ),
    ]


def sftp_workloads(site: Site) -> list[Workload]:
    """Both sides sync what they write."""

    def workload(name: str, command: str, origin: str, target: str) -> Workload:
        batch = f"{command} -f {site.data}/*.csv {site.out}/\n"
        ours = f"{RUN} --config hosts 'from={origin}{site.data}/*.csv' to={target}{site.out}/"
        return Workload(
            name,
            f"sftp {command} -f",
            Command(f"sftp -F {site.sshd.folder}/config -b - here", results.csv_files, batch),
            Work(Command(ours, results.csv_files), [], is_job=True),
            floor=0.8,
            aim=1,
        )

    return [
        workload("SFTP upload", "put", "", "sftp://here"),
        workload("SFTP download", "get", "sftp://here", ""),
    ]


def reference_workloads(site: Site) -> list[Workload]:
    """Comparisons that have no floor."""
    source, target = postgres(site, "source"), postgres(site, "target")
    ceiling = psql(site, "source", "COPY TABLE_NAME TO '/dev/null';", None)
    pgloader = (
        f"pgloader --root-dir {shlex.quote(str(site.out))} --on-error-stop --with 'data only' "
        f"sqlite://{shlex.quote(str(site.folder / SQLITE_SOURCE))} {target.source}"
    )
    pgcopydb = f"pgcopydb copy table-data --dir out/work --source {source.source} --target {target.source}"
    duckdb = site.for_each_table("CREATE TABLE TABLE_NAME AS FROM read_csv('data/TABLE_NAME.csv');")
    return [
        Workload(
            "PostgreSQL to CSV, the server's ceiling",
            "COPY to /dev/null",
            ceiling,
            export(site, source, "csv"),
        ),
        Workload(
            "SQLite to PostgreSQL, pgloader",
            "pgloader",
            Command(pgloader, target.result),
            job(site, SQLITE_FROM, target),
            needs="pgloader",
        ),
        Workload(
            "PostgreSQL to PostgreSQL, pgcopydb",
            "pgcopydb",
            Command(pgcopydb, target.result),
            job(site, source, target),
            needs="pgcopydb",
        ),
        Workload(
            "CSV to a database file, DuckDB",
            "duckdb read_csv",
            Command("duckdb -bail out/duck.db", results.duckdb_file, duckdb),
            load(site, SQLITE_TO, "csv"),
            needs="duckdb",
        ),
    ]


def all_workloads(site: Site) -> list[Workload]:
    return [
        *postgres_workloads(site),
        *sqlite_workloads(site),
        *copy_workloads(site),
        *sftp_workloads(site),
        *reference_workloads(site),
    ]


def streaming_workloads(site: Site) -> dict[str, Work]:
    def stream(origin: Place) -> Work:
        script = f"cat mnt/a/{origin.schema}/{site.shape.tables[0]}.csv"
        return Work(Command(script, None), [f"a={origin.source}"])

    return {
        "Streaming from PostgreSQL": stream(postgres(site, "source")),
        "Streaming from SQLite": stream(SQLITE_FROM),
    }
