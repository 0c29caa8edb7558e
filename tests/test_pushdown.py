"""find, offset and limit, and what a pipe leaves to its source."""

import errno
import random

import pytest

from support.checks import NOT_WRITABLE, fails_with
from support.pipes import Pipes
from support.tables import PEOPLE, create_numbered, create_people
from support.waiting import wait_until

WORDS = ["a", "A", "a ", "b", "1", "01", "1.0", "", "é", "o'k", None]


@pytest.mark.parametrize(
    "options, ids",
    [
        ("@find=id:2", "2"),
        ("@find=city:Oslo/@find=name:Cy", "3"),
        ("@find=city:Oslo/@find=name:Bo", ""),
        ("@find=name:' OR ''='", ""),
        ("@offset=1", "23"),
        ("@offset=1/@limit=1", "2"),
        ("@order=id:desc/@offset=2", "1"),
        ("@offset=9", ""),
    ],
)
def test_a_table_is_read_by_value_and_by_position(mount, db, options, ids):
    create_people(db)

    assert mount(db).read(f"{options}/@columns=id/people.csv").split() == ["id", *ids]


@pytest.mark.parametrize("option", ["find=id:1", "offset=1"])
def test_a_part_of_a_table_cannot_be_written(mount, db, option):
    create_people(db)

    with fails_with(*NOT_WRITABLE):
        (mount(db).folder / f"@{option}/people.csv").write_text("id,name,city\n1,x,y\n")
    assert db.contents("people") == PEOPLE
    assert option.partition("=")[0] in mount.refuse(db, f"--set={option}").stderr


@pytest.mark.parametrize("pair, reason", [("nope:1", '"nope"'), ("id:x", '"x"')])
def test_a_find_that_cannot_match_says_why(mount, postgres, pair, reason):
    create_people(postgres)
    mounted = mount(postgres)

    with fails_with(errno.EIO, errno.EINVAL):
        mounted.read(f"@find={pair}/people.csv")
    assert reason in mounted.last_error()


@pytest.mark.parametrize(
    "steps, options, pushed",
    [
        (["rename id key", "set x = key + 1"], "@find=key:2", ["find id:2"]),
        (["sort name", "filter id > 0"], "@find=id:2", ["find id:2"]),
        (["set id = id + 1"], "@find=id:2", ["nothing"]),
        (["limit 2"], "@find=id:2", ["limit 2"]),
        (["distinct city"], "@find=id:2", ["nothing"]),
        (["trim", "offset 1"], "@offset=1/@limit=5", ["offset 2", "limit 5"]),
        (["filter id > 1"], "@offset=1", ["nothing"]),
        (["sort name"], "@limit=1", ["nothing"]),
        (["filter city > ''", "rename name who", "keep who"], ".", ["keep name,city"]),
        (["keep id"], "@pushdown=no/@find=id:2", ["nothing"]),
    ],
)
def test_the_plan_shows_what_was_pushed(mount, db, steps, options, pushed):
    create_people(db)
    pipes = Pipes(mount(db))
    pipes.write("p", f"{db.folder}/people", *steps)

    assert pipes.pushed(f"{options}/p.plan") == pushed


def test_a_lookup_through_a_pipe_uses_the_index(mount, postgres):
    create_numbered(postgres, 50_000)
    postgres.execute("ANALYZE")
    pipes = Pipes(mount(postgres))
    pipes.write("p", "pg/public/numbered", "rename id key", "set label = length(label)")

    assert pipes.read("@find=key:42000/p.csv") == "key,label\n42000,50\n"

    pipes.mounted.close()
    wait_until(
        lambda: postgres.value("SELECT idx_scan FROM pg_stat_user_tables"), "the index scan is counted"
    )
    assert postgres.value("SELECT seq_tup_read FROM pg_stat_user_tables") < 5000


@pytest.mark.parametrize("kind", ["char(3)", "varchar(3)", "short", "mood", "bit(3)", "varchar(3)[]"])
def test_find_neither_cuts_nor_judges_its_value(mount, postgres, kind):
    stored, longer = ("{101}", "{1011}") if "[]" in kind else ("101", "1011")
    postgres.execute("CREATE DOMAIN short AS varchar(3) NOT NULL; CREATE TYPE mood AS ENUM ('101')")
    postgres.create("t", f"v {kind}", [(stored,)])
    mounted = mount(postgres)

    assert mounted.read(f"@find=v:{stored}/t.csv").count("\n") == 2
    assert mounted.read(f"@find=v:{longer}/t.csv") == "v\n"


class Author:
    """Makes up steps that fit the columns so far."""

    def __init__(self, generator):
        self.random = generator
        self.numbers, self.texts = ["id", "k", "price"], ["word", "folded"]
        self.names = (f"c{n}" for n in range(100))

    def new(self, kind):
        kind.append(next(self.names))
        return kind[-1]

    def pair(self):
        if self.random.random() < 0.5:
            return f"{self.random.choice(self.numbers)}:{self.random.randrange(4)}"
        return f"{self.random.choice(self.texts)}:{self.random.choice(WORDS[:-1])}"

    def step(self):
        choose, count = self.random.choice, self.random.randrange(30)
        number, text, kind = choose(self.numbers), choose(self.texts), choose([self.numbers, self.texts])
        steps = [
            lambda: f"filter {number} % 3 <> 1",
            lambda: f"set {number} = {choose(self.numbers)} + 1",
            lambda: f"set {self.new(self.texts)} = {text}",
            lambda: f"rename {kind.pop()} {self.new(kind)}",
            lambda: f"drop {kind.pop(0)}" if len(kind) > 1 else "trim",
            lambda: f"trim {text}",
            lambda: f'extract {self.new(self.texts)} from {text} "[a-z]"',
            lambda: f"cast {text} boolean" if count == 0 else f"cast {text} text",
            lambda: f"sort {choose(kind)}:desc",
            lambda: f"distinct {choose(kind)}",
            lambda: f'find "{self.pair()}"',
            lambda: f"limit {count * 3}",
            lambda: f"offset {count}",
            lambda: f"lookup range:1..2 on {number}=n",
        ]
        return choose(steps)()

    def options(self):
        count = self.random.randrange(9)
        options = [f"@find={self.pair()}", f"@offset={count}", f"@limit={count + 1}"]
        options.append(f"@columns={self.random.choice(self.numbers + self.texts)}")
        return "/".join([".", *(option for option in options if self.random.random() < 0.4)])


@pytest.mark.timeout(180)
@pytest.mark.parametrize("seed", range(3))
def test_any_pipe_gives_the_same_with_and_without_pushdown(mount, db, seed):
    generator = random.Random(seed)
    folded = "text COLLATE NOCASE" if db.engine == "sqlite" else "char(3)"
    rows = [
        (n, generator.choice([0, 1, 2, 3, None]), generator.randrange(8) / 2, *generator.choices(WORDS, k=2))
        for n in range(80)
    ]
    db.create("t", f"id integer PRIMARY KEY, k integer, price numeric(5,2), word text, folded {folded}", rows)
    db.execute("CREATE INDEX by_word ON t (word, k DESC); CREATE INDEX by_k ON t (k, price)")
    db.execute("UPDATE t SET k = k WHERE id % 3 = 0")
    db.execute("CREATE VIEW v AS SELECT * FROM t WHERE k >= 0")
    pipes = Pipes(mount(db))
    pushes = compared = 0

    for _ in range(100):
        author = Author(generator)
        steps = [author.step() for _ in range(generator.randrange(5))]
        if any("boolean" in step for step in steps[:-1]):
            continue
        pipes.write("p", f"{db.folder}/t", *steps, max_errors=99 if "boolean" in "".join(steps) else 0)
        for options in (author.options() for _ in range(1 if "boolean" in "".join(steps) else 3)):
            plain = pipes.read(f"@pushdown=no/{options}/p.csv")
            assert pipes.read(f"{options}/p.csv") == plain, (steps, options)
            compared += plain.count("\n") > 1
            pushes += pipes.pushed(f"{options}/p.plan") != ["nothing"]

    for source in ("v", "@where=k > 0/t"):
        pipes.write("p", f"{db.folder}/{source}", "keep k", "limit 9")
        assert pipes.read("p.csv") == pipes.read("@pushdown=no/p.csv")
    assert pushes > 100 and compared > 100
