"""MariaDB's exports and loads, beside its own client."""

import shlex

from benchmark.measure import CommandFailed, time_beside, time_command
from benchmark.shapes import Kind
from benchmark.site import Site
from benchmark.workloads import Command, Work
from mariadb_server import MariadbServer

SETTINGS = ["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G"]
TYPES = {
    Kind.TIMESTAMP: "datetime(6)",
    Kind.TIMESTAMPTZ: "timestamp(6) NULL",
    Kind.UUID: "char(36)",
}


def write_peer_input(site: Site) -> None:
    """The same rows as LOAD DATA reads them without help: tabs, \\N, booleans as digits and no zones."""
    casts = {Kind.BOOLEAN: "::integer", Kind.TIMESTAMPTZ: " AT TIME ZONE 'UTC'"}
    values = ", ".join(column.name + casts.get(column.kind, "") for column in site.shape.columns)
    site.server.psql("source", rf"\copy (SELECT {values} FROM t ORDER BY id) TO '{site.folder}/t.txt'")


def check_equal_to_source(server: MariadbServer, table: str) -> None:
    sums = server.run(f"CHECKSUM TABLE source, {table}", "d").split()[1::2]
    if sums[0] != sums[1]:
        raise CommandFailed(f"the table {table} differs from its source")


def print_row(work: str, peer: str, times: list[float], floor: float, peak: int) -> None:
    figures = " | ".join(f"{each:.2f}" for each in (*times, times[0] / times[1]))
    print(f"| {work} | {peer} | {figures} | {floor} | {peak / 1e6:.0f} |", flush=True)


def run_mariadb(site: Site, runs: int) -> None:
    write_peer_input(site)
    columns = ", ".join(
        f"{column.name} {TYPES.get(column.kind, column.kind.value[0])}" for column in site.shape.columns
    )
    with MariadbServer(*SETTINGS, "--default-time-zone=+00:00") as server:
        server.run("CREATE DATABASE d CHARACTER SET utf8mb4")
        server.run(f"CREATE TABLE source ({columns}, PRIMARY KEY (id)); CREATE TABLE t LIKE source", "d")
        client, sources = shlex.join(server.client_command("d")), [f"a={server.url('d')}"]
        bulk_load = "LOAD DATA LOCAL INFILE 't.txt' INTO TABLE"
        time_command(site, Command(f'{client} -e "{bulk_load} source; ANALYZE TABLE source"', None))
        print(f"| work | peer | peer s | spoolfs s | ratio | floor | peak MB |\n| --- | --- {'| --: ' * 5}|")

        peer = Command(f"{client} --quick -e 'SELECT * FROM source' > out/t.tsv", None)
        ours = Work(Command("cat mnt/a/d/source.csv > out/t.csv", None), sources)
        times, peak = time_beside(site, ours, {"mariadb": peer}, runs)
        print_row("MariaDB to CSV", "mariadb --batch --quick", times, 1.2, peak)

        # Loading what was exported checks both directions.
        (site.out / "t.csv").rename(site.folder / "t.csv")
        emptying = f"{client} -e 'TRUNCATE t'"
        peer = Command(f'{emptying}; {client} -e "{bulk_load} t"', None)
        ours = Work(Command(f"{emptying}; cp t.csv mnt/a/d/@mode=append/t.csv", None), sources)
        times, peak = time_beside(site, ours, {"mariadb": peer}, runs)
        check_equal_to_source(server, "t")
        print_row("CSV to MariaDB", "LOAD DATA LOCAL", times, 0.9, peak)
