"""A short run of scripts/soak, and proof that its checks can fail."""

import re
from itertools import islice

import pytest

from soak import daemon, rounds
from soak.databases import TABLES
from soak.model import Model, Outcome, Violation, judge_file, make_rows, spell_file
from soak.resources import ROUNDS_TO_JUDGE_MEMORY, Usage, judge_growth
from soak.schedule import Round, draw_rounds, first_round
from soak.site import open_site
from support.sandbox import BINARY, ROOT

pytestmark = pytest.mark.release_only

FAULTS = 120
OLD, NEW = make_rows(range(50), 1), make_rows(range(50), 2)
ONE, OTHER = TABLES[:2]


@pytest.mark.timeout(420)
def test_a_short_soak_keeps_every_promise(sandbox):
    result = sandbox.run(ROOT / "scripts/soak", f"--faults={FAULTS}", check=False, timeout=400)

    assert result.status == 0, result.stdout + result.stderr
    dealt, in_flight, in_a_commit, broke_work = map(
        int, re.findall(r"\d+", re.search(r"\| all \|.*", result.stdout)[0])
    )
    assert dealt == FAULTS
    assert in_flight > FAULTS / 3 and broke_work > FAULTS / 3 and in_a_commit > 0


def test_the_seed_alone_decides_the_schedule():
    assert list(draw_rounds(7, 50)) == list(draw_rounds(7, 50)) != list(draw_rounds(8, 50))


class TestOnARealMount:
    @pytest.fixture
    def site(self):
        with open_site(BINARY) as site:
            yield site

    @pytest.fixture
    def player(self, site):
        player = rounds.Player(site)
        player.play(first_round())
        return player

    @pytest.mark.parametrize(
        "source, tampering",
        [
            ("pg", "UPDATE a SET note = NULL WHERE note = ''"),
            ("lite", "DELETE FROM b WHERE id = 500"),
            ("wal", "INSERT INTO c VALUES (-1, 0, 'stray', 0.5)"),
        ],
    )
    def test_a_table_that_differs_from_the_model_is_noticed(self, site, player, source, tampering):
        site.databases.query(source, tampering)

        with pytest.raises(Violation, match=f"{source}/.* differs from the model"):
            player.play(Round(first_round().orders[-1:]))

    def test_a_spool_that_stays_is_noticed(self, site, player, monkeypatch):
        (site.daemon.mount / "lite/main/.forgotten").touch()
        monkeypatch.setattr(daemon, "HANG_SECONDS", 1)

        with pytest.raises(Violation, match="leak"):
            player.play(Round(first_round().orders[-1:]))

    def test_a_hang_is_noticed(self, site, player, monkeypatch):
        monkeypatch.setattr(rounds, "HANG_SECONDS", 1)

        with site.databases.server.frozen(), pytest.raises(Violation, match="hang"):
            player.play(Round(first_round().orders[:1]))


@pytest.mark.parametrize(
    "outcome, found, verdict",
    [
        (Outcome.DONE, (OLD, OLD), "lost write"),
        (Outcome.REFUSED, (NEW, NEW), "false failure"),
        (Outcome.UNKNOWN, (NEW, OLD), "partial"),
        (Outcome.UNKNOWN, (NEW, dict(islice(NEW.items(), 49))), "partial"),
    ],
)
def test_a_transaction_must_be_whole_and_as_it_was_told(outcome, found, verdict):
    with pytest.raises(Violation, match=verdict):
        Model({ONE: OLD, OTHER: OLD}).settle({ONE: NEW, OTHER: NEW}, outcome, dict(zip((ONE, OTHER), found)))


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_read_must_be_one_snapshot_as_far_as_it_goes(form):
    data = spell_file(OLD, form)
    mixed = spell_file({**OLD, 7: NEW[7]}, form)
    judge_file(data, [OLD, NEW], form, whole=True)
    judge_file(data[:-5], [OLD, NEW], form, whole=False)

    for wrong, whole in [(data[:-5], True), (mixed, True), (mixed[:-5], False), (data[:-5] + b"?", False)]:
        with pytest.raises(Violation, match="wrong bytes"):
            judge_file(wrong, [OLD, NEW], form, whole)


def test_memory_that_grows_is_noticed():
    steady = Usage(20_000, *[0] * 7)
    judge_growth([steady] * ROUNDS_TO_JUDGE_MEMORY)

    with pytest.raises(Violation, match="growth"):
        judge_growth([steady._replace(memory_kib=20_000 + 30 * n) for n in range(ROUNDS_TO_JUDGE_MEMORY)])
