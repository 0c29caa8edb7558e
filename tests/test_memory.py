"""The daemon's memory does not grow with the table. Each file here is larger than the limit."""

import pytest

pytestmark = [pytest.mark.release_only, pytest.mark.timeout(180)]

ROWS = 1_000_000
LIMIT = 64 * 1000 * 1000
COLUMNS = "id integer, label text"
LABEL = "x" * 70


def create_large(db):
    db.create("large", COLUMNS)
    db.fill("large", ROWS, f"n, '{LABEL}'")


def test_reading_a_million_rows_stays_under_64_mb(mount, sh, db):
    create_large(db)
    mounted = mount(db)

    assert int(sh('cat "$1"/large.csv | wc -l', mounted.folder).stdout) == ROWS + 1
    assert int(sh('cat "$1"/large.jsonl.zst | zstd -d | wc -l', mounted.folder).stdout) == ROWS
    assert mounted.peak_memory() < LIMIT


def test_writing_a_million_rows_stays_under_64_mb(mount, sh, db):
    db.create("existing", COLUMNS)
    mounted = mount(db)

    sh(f"""(echo id,label; seq {ROWS} | sed 's/$/,{LABEL}/') | cat > "$1"/existing.csv""", mounted.folder)
    sh(
        f"""seq {ROWS} | sed 's/.*/{{"id":&,"label":"{LABEL}"}}/' | zstd | cat > "$1"/inferred.jsonl.zst""",
        mounted.folder,
    )

    assert db.count("existing") == db.count("inferred") == ROWS
    assert mounted.peak_memory() < LIMIT


def test_copying_a_million_rows_between_engines_stays_under_64_mb(mount, sh, sqlite, postgres):
    create_large(sqlite)
    mounted = mount(sqlite, postgres)

    sh("cp mnt/shop/main/large.csv mnt/pg/public/ && cp mnt/pg/public/large.csv mnt/shop/main/back.csv")

    assert sqlite.count("back") == ROWS
    assert mounted.peak_memory() < LIMIT
