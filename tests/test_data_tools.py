"""The tools of data engineers, none of which the mount knows, on tables whose estimates are far out."""

import http.server
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from postgres_server import HOST
from support.analysis import Session, SessionError, offer_analysis_tools
from support.checks import assert_same
from support.servers import find_server
from support.tables import create_numbered, numbered_csv, numbered_rows

pytestmark = pytest.mark.release_only

# "low" is a view, whose estimate is too low. "high" has lost most of its rows since it was analysed.
ROWS = {"low": 100_000, "high": 50}
NEW_ROWS = [(n, f"new {n}") for n in range(101, 104)]


def as_csv(rows):
    return "id,label\n" + "".join(f"{n},{label}\n" for n, label in rows)


@pytest.fixture
def mounted(mount, postgres):
    create_numbered(postgres, 60_000, "high")
    postgres.execute(
        f"""CREATE VIEW low AS SELECT n AS id, 'row ' || n || ' ' || repeat('x', 40) AS label
                FROM generate_series(1, {ROWS["low"]}) AS n;
            ANALYZE high;
            DELETE FROM high WHERE id > {ROWS["high"]}"""
    )
    return mount(postgres)


def test_the_estimates_are_a_thousand_times_out(sh, mounted):
    low, high = (int(sh('ls -l "$1"', mounted.folder / f"{name}.csv").stdout.split()[4]) for name in ROWS)

    assert low * 1000 < len(numbered_csv(ROWS["low"]))
    assert high > 1000 * len(numbered_csv(ROWS["high"]))


# Each of these gives what it needs, and a script to which the table's file is "$1".


def shell(script, needs="bash"):
    return needs, script


def python(code):
    return "analysis", f"exec python - \"$1\" <<'END'\nimport sys; path = sys.argv[1]\n{code}\nEND"


def duckdb(sql):
    return "analysis", f'exec duckdb -bail -c "SET autoinstall_known_extensions = false; {sql}"'


def java(code):
    source = f"""import java.nio.file.*;
        class Main {{ public static void main(String[] words) throws Exception {{
            Path path = Path.of(words[0]); {code} }} }}"""
    return "analysis", f"cat > Main.java <<'END'\n{source}\nEND\nexec java Main.java \"$1\""


def r(code):
    return "Rscript", f"TZ=UTC exec Rscript -e 'path <- commandArgs(TRUE)[1]; {code}' \"$1\""


def node(code):
    return "node", f'exec node -e \'const fs = require("fs"), path = process.argv[1]; {code}\' "$1"'


def perl(code):
    return "perl", f"exec perl -e 'my $path = shift; {code}' \"$1\""


def rclone(arguments):
    return "rclone", f"exec rclone --config /dev/null {arguments}"


@pytest.fixture
def run_tool(sandbox):
    def run(tool, path):
        needs, script = tool
        if needs == "analysis":
            offer_analysis_tools(sandbox)
        else:
            sandbox.env["PATH"] += f":{find_server(needs).rpartition('/')[0]}"
        return sandbox.sh(script, path, check=False)

    return run


def unpacking(tool):
    needs, script = tool
    return needs, f"({script}) && tar xOf out.tar > out"


# Each leaves what it has read in "out".
READERS = {
    "pandas": python("import pandas; pandas.read_csv(path).to_csv('out', index=False)"),
    "pandas, mapped": python(
        "import pandas; pandas.read_csv(path, memory_map=True).to_csv('out', index=False)"
    ),
    "polars": python("import polars; polars.read_csv(path).write_csv('out')"),
    "polars, lazy": python("import polars; polars.scan_csv(path).sink_csv('out')"),
    "pyarrow": python("from pyarrow import csv; csv.write_csv(csv.read_csv(path), 'out')"),
    "pyarrow, mapped": python("import pyarrow; open('out', 'wb').write(pyarrow.memory_map(path).read())"),
    "pyarrow, dataset": python(
        "from pyarrow import csv, dataset as d; rows = d.dataset(path, format='csv').to_table(); "
        "csv.write_csv(rows, 'out')"
    ),
    "DuckDB": duckdb("COPY (FROM read_csv('$1')) TO 'out' (FORMAT csv, HEADER)"),
    "R, read.csv": r('write.csv(read.csv(path), "out", row.names = FALSE)'),
    "R, readr": r('readr::write_csv(readr::read_csv(path), "out")'),
    "R, data.table": r('data.table::fwrite(data.table::fread(path), "out")'),
    "R, tar": unpacking(
        r(
            """out <- file.path(getwd(), "out.tar"); setwd(dirname(path))
               tar(out, basename(path), tar = "internal")"""
        )
    ),
    "rclone": rclone('copyto --retries 1 "$1" out'),
    "rclone, in ranges": rclone(
        'copyto --retries 1 --multi-thread-{cutoff=1k,chunk-size=256k,streams=4} "$1" out'
    ),
    "Node, size then read": node(
        """const bytes = Buffer.alloc(fs.statSync(path).size);
           fs.readSync(fs.openSync(path), bytes); fs.writeFileSync("out", bytes)"""
    ),
    "Node, a stream of that size": node(
        'fs.createReadStream(path, {end: fs.statSync(path).size - 1}).pipe(fs.createWriteStream("out"))'
    ),
    "Node, copyFile": node('fs.copyFileSync(path, "out")'),
    "Java, readAllBytes": java('Files.write(Path.of("out"), Files.readAllBytes(path));'),
    "Java, size then map": java(
        """long size = Files.size(path);
           var bytes = java.nio.channels.FileChannel.open(path)
               .map(java.nio.channels.FileChannel.MapMode.READ_ONLY, 0, size);
           new java.io.FileOutputStream("out").getChannel().write(bytes);"""
    ),
    "Perl, size then read": perl(
        """my $size = -s $path; open my $in, "<", $path or die; read($in, my $bytes, $size) == $size or die;
           open my $out, ">", "out"; print $out $bytes"""
    ),
}


@pytest.mark.parametrize("tool", READERS)
def test_a_tool_reads_every_row(sandbox, run_tool, mounted, tool):
    for table, rows in ROWS.items():
        result = run_tool(READERS[tool], mounted.folder / f"{table}.csv")

        assert result.status == 0, result.stderr + mounted.last_error()
        assert_same((sandbox.path / "out").read_text().replace('"', ""), numbered_csv(rows))
        (sandbox.path / "out").unlink()


@contextmanager
def receiving_uploads():
    """Yields an address, and the list of the bodies that are posted to it."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://{HOST}:{server.server_port}/", bodies
        finally:
            server.shutdown()


@pytest.mark.parametrize("table", ROWS)
def test_curl_posts_every_row_in_a_form(sandbox, mounted, table):
    with receiving_uploads() as (address, bodies):
        sandbox.run("curl", "-sSf", "--max-time", 10, "-F", f"file=@{mounted.folder}/{table}.csv", address)

    (body,) = bodies
    assert_same(body.decode().partition("\r\n\r\n")[2].rpartition("\r\n--")[0], numbered_csv(ROWS[table]))


PACK = 'mkdir -p pack; name=${1##*/}; cp new.csv "pack/$name"; cd pack; rm -f ../packed.*'

# Each writes the rows of "new.csv".
WRITERS = {
    "pandas": python("import pandas; pandas.read_csv('new.csv').to_csv(path, index=False)"),
    "polars": python("import polars; polars.read_csv('new.csv').write_csv(path)"),
    "pyarrow": python("from pyarrow import csv; csv.write_csv(csv.read_csv('new.csv'), path)"),
    "Dask": python(
        "import dask.dataframe as d; d.read_csv('new.csv').to_csv(path, single_file=True, index=False)"
    ),
    # Over a file that exists, it writes tmp_NAME.csv and renames that.
    "DuckDB": duckdb("COPY (FROM 'new.csv') TO '$1'"),
    "DuckDB, in place": duckdb("COPY (FROM 'new.csv') TO '$1' (USE_TMP_FILE false)"),
    "R, write.csv": r('write.csv(read.csv("new.csv"), path, row.names = FALSE)'),
    "R, readr": r('readr::write_csv(read.csv("new.csv"), path)'),
    "R, data.table": r('data.table::fwrite(read.csv("new.csv"), path)'),
    "rclone": rclone('copyto new.csv "$1"'),
    "rclone --inplace": rclone('copyto --inplace new.csv "$1"'),
    "Node, writeFile": node('fs.writeFileSync(path, fs.readFileSync("new.csv"))'),
    "Node, a stream": node('fs.createReadStream("new.csv").pipe(fs.createWriteStream(path))'),
    "Java, write": java('Files.write(path, Files.readAllBytes(Path.of("new.csv")));'),
    "Java, copy": java('Files.copy(Path.of("new.csv"), path, StandardCopyOption.REPLACE_EXISTING);'),
    "Perl": perl('use File::Copy; copy("new.csv", $path) or die $!'),
    "unzip -o": shell(
        f'{PACK}; zip -q ../packed.zip "$name"; exec unzip -o ../packed.zip -d "${{1%/*}}"', "unzip"
    ),
    "tar x": shell(f'{PACK}; tar cf ../packed.tar "$name"; exec tar xf ../packed.tar -C "${{1%/*}}"'),
}


def assert_nothing_strays(mounted, postgres):
    assert postgres.tables() == ["high"]
    assert [name for name in mounted.list() if not name.startswith(".")] == ["high.csv", "low.csv"]


@pytest.mark.parametrize("tool", WRITERS)
def test_a_tool_replaces_a_tables_rows_once(sandbox, run_tool, mounted, postgres, tool):
    (sandbox.path / "new.csv").write_text(as_csv(NEW_ROWS))

    result = run_tool(WRITERS[tool], mounted.folder / "high.csv")

    assert result.status == 0, result.stderr + mounted.log()
    assert postgres.contents("high") == NEW_ROWS
    assert postgres.primary_key("high") == ["id"]
    assert mounted.loads() == 1
    assert_nothing_strays(mounted, postgres)


@pytest.mark.parametrize("tool", WRITERS)
def test_a_tool_fails_on_a_repeated_key(sandbox, run_tool, mounted, postgres, tool):
    # R writes a small file within fclose, and only warns if that fails.
    padding = [(n, "x" * 20) for n in range(1000, 21_000)] if tool == "R, write.csv" else []
    (sandbox.path / "new.csv").write_text(as_csv([*NEW_ROWS, NEW_ROWS[0], *padding]))

    result = run_tool(WRITERS[tool], mounted.folder / "high.csv")

    # readr goes on after any failed write, even to /dev/full.
    assert result.status != 0 or tool == "R, readr", result.stderr + mounted.log()
    assert "line 5" in mounted.log()
    assert postgres.contents("high") == numbered_rows(ROWS["high"])
    assert postgres.tables() == ["high"]


@pytest.mark.parametrize("tool", ["pyarrow", "R, write.csv", "DuckDB", "rclone", "tar x"])
def test_a_tool_fails_to_write_a_view(sandbox, run_tool, mounted, postgres, tool):
    (sandbox.path / "new.csv").write_text(as_csv(NEW_ROWS))

    assert run_tool(WRITERS[tool], mounted.folder / "low.csv").status != 0

    assert postgres.count("low") == ROWS["low"]
    assert postgres.tables() == ["high"]


@pytest.mark.parametrize("tool", ["DuckDB", "rclone", "rclone --inplace"])
def test_a_tool_makes_a_table(sandbox, run_tool, mounted, postgres, tool):
    (sandbox.path / "new.csv").write_text(as_csv(NEW_ROWS))

    result = run_tool(WRITERS[tool], mounted.folder / "fresh.csv")

    assert result.status == 0, result.stderr + mounted.log()
    assert postgres.contents("fresh") == NEW_ROWS
    assert mounted.loads() == 1


def test_duckdb_takes_no_table_for_its_temporary_file(sandbox, run_tool, mounted, postgres):
    create_numbered(postgres, 2, "tmp_high")
    (sandbox.path / "new.csv").write_text(as_csv(NEW_ROWS))
    mounted.read("tmp_high.csv")

    assert run_tool(WRITERS["DuckDB"], mounted.folder / "high.csv").status != 0

    assert "USE_TMP_FILE" in mounted.last_error()
    assert postgres.contents("tmp_high") == numbered_rows(2)


def test_duckdb_can_make_a_table_that_is_named_like_one(run_tool, mounted, postgres):
    copy = duckdb("COPY (FROM '$1/high.csv') TO '$1/tmp_high.csv'")

    assert run_tool(copy, mounted.folder).status == 0

    assert postgres.contents("tmp_high") == numbered_rows(ROWS["high"])


def test_java_may_not_append_to_rows_that_it_believes_gone(run_tool, mounted, postgres):
    code = """Files.delete(path); while (!Files.exists(path)) Thread.sleep(100);
              Files.writeString(path, "99,new\\n", StandardOpenOption.APPEND, StandardOpenOption.CREATE);"""

    assert run_tool(java(code), mounted.folder / "high.csv").status != 0

    assert "java removed the file and has not written it again" in mounted.log()
    assert "the table still has its rows" in mounted.last_error()
    assert postgres.contents("high") == numbered_rows(ROWS["high"])


@pytest.mark.parametrize("options", ["", "--inplace"])
def test_rclone_appends_once(sandbox, run_tool, mounted, postgres, options):
    # With a key, a second load would be refused, and so would not show.
    postgres.execute("ALTER TABLE high DROP CONSTRAINT high_pkey")
    (sandbox.path / "high.csv").write_text(as_csv(NEW_ROWS))

    result = run_tool(rclone(f'copy {options} high.csv "$1"'), mounted.folder / "@mode=append")

    assert result.status == 0, result.stderr + mounted.log()
    assert postgres.contents("high") == numbered_rows(ROWS["high"]) + NEW_ROWS


# A summary is the count of the rows, the sum of their ids, and the count of their different labels.
SPARK = """
from pyspark.sql import SparkSession
settings = {"ui.enabled": "false", "driver.bindAddress": "127.0.0.1", "sql.shuffle.partitions": "1"}
settings = {f"spark.{name}": value for name, value in settings.items()}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()

def summarise(path, partition_bytes="134217728"):
    spark.conf.set("spark.sql.files.maxPartitionBytes", partition_bytes)
    rows = spark.read.csv(path, header=True).toPandas()
    return len(rows), int(rows.id.astype(int).sum()), rows.label.nunique(dropna=False)

def overwrite(path):
    spark.range(3).write.csv(path, mode="overwrite", header=True)
"""
DASK = """
import dask.dataframe

def summarise(path, partition_bytes="default"):
    rows = dask.dataframe.read_csv(path, blocksize=partition_bytes).compute()
    return len(rows), int(rows.id.sum()), rows.label.nunique(dropna=False)
"""
CHANGES = """
import subprocess

def append(path, line):
    with open(path, "a") as file:
        file.write(line)

def run(*command):
    subprocess.run(command, check=True)
"""


def summary(rows, labels=None):
    return [rows, rows * (rows + 1) // 2, labels or rows]


@contextmanager
def being_updated(postgres, table):
    """Each version gives all rows one label, of a new length, so that every offset moves."""
    done = threading.Event()

    def update():
        with closing(postgres.connect()) as connection:
            for version in itertools.takewhile(lambda _: not done.wait(0.02), itertools.count()):
                connection.cursor().execute(f"UPDATE {table} SET label = 'v{version}{'x' * (version % 7)}'")

    with ThreadPoolExecutor() as pool:
        updater = pool.submit(update)
        try:
            yield
        finally:
            done.set()
    updater.result()


def check_reads_every_row(session, mounted):
    for table, rows in ROWS.items():
        assert session.call("summarise", mounted.folder / f"{table}.csv") == summary(rows)
    assert session.call("summarise", mounted.folder / "low.csv", 200_000) == summary(ROWS["low"])


def check_reads_one_version(session, mounted, postgres):
    rows = 5_000
    postgres.create("busy", "id integer, label text")
    postgres.fill("busy", rows, "n, 'first'")
    with being_updated(postgres, "busy"):
        results = []
        for _ in range(5):
            with suppress(SessionError):
                results.append(session.call("summarise", mounted.folder / "busy.csv", 2_000))

    assert all(result == summary(rows, labels=1) for result in results)
    # It is only from a refusal that the mount can learn that a program reads in parts.
    assert len(results) >= 3


def check_sees_its_own_changes(session, mounted, postgres):
    file, rows = mounted.folder / "high.csv", ROWS["high"]
    assert session.call("summarise", file) == summary(rows)

    session.call("append", file, f"{rows + 1},through the mount\n")
    assert session.call("summarise", file) == summary(rows + 1)

    insert = f"INSERT INTO high VALUES ({rows + 2}, 'through a client')"
    session.call("run", *postgres.server.psql_command(postgres.database), "-c", insert)
    assert session.call("summarise", file) == summary(rows + 2)


@pytest.mark.timeout(240)
def test_spark_reads_one_whole_version_and_harms_no_table(sandbox, mounted, postgres):
    offer_analysis_tools(sandbox)
    with closing(Session(sandbox, SPARK + CHANGES)) as session:
        check_reads_every_row(session, mounted)
        check_reads_one_version(session, mounted, postgres)
        check_sees_its_own_changes(session, mounted, postgres)

        # Spark removes the file, and writes a folder of parts in its place.
        before = postgres.contents("high")
        with pytest.raises(SessionError):
            session.call("overwrite", mounted.folder / "high.csv")
    assert postgres.contents("high") == before
    assert postgres.tables() == ["busy", "high"]


def test_dask_reads_one_whole_version(sandbox, mounted, postgres):
    offer_analysis_tools(sandbox)
    with closing(Session(sandbox, DASK + CHANGES)) as session:
        check_reads_every_row(session, mounted)
        check_reads_one_version(session, mounted, postgres)
        check_sees_its_own_changes(session, mounted, postgres)
