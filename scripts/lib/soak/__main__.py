"""The command line of scripts/soak."""

import argparse
import os
import sys
import time
from pathlib import Path

from soak.model import Violation
from soak.report import print_report
from soak.resources import judge_growth
from soak.rounds import Player
from soak.schedule import draw_rounds
from soak.site import Site, open_site

LOG_LINES_SHOWN = 25
ROUNDS_BETWEEN_SIGNS_OF_LIFE = 100


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description="Checks tables against a model while faults strike the reads, writes and jobs on them.",
        epilog="Works in $TMPDIR, or /var/tmp. $SPOOLFS_BINARY picks another build.",
    )
    parser.add_argument("--faults", type=int, default=1200, help="default 1200")
    parser.add_argument("--seed", type=int, default=1, help="of the work and the faults; default 1")
    arguments = parser.parse_args()
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    return arguments


def soak(site: Site, seed: int, faults: int) -> bool:
    started = time.monotonic()
    player = Player(site)
    place = "at the start"
    try:
        for number, plan in enumerate(draw_rounds(seed, faults)):
            place = f"in round {number}, {plan.fault or 'no fault'}: {', '.join(map(str, plan.orders))}"
            player.play(plan)
            if number and number % ROUNDS_BETWEEN_SIGNS_OF_LIFE == 0:
                print(f"round {number}, {time.monotonic() - started:.0f} s", file=sys.stderr)
        place = "at the end"
        judge_growth(player.tally.life)
        with player.watchdog():
            site.daemon.unmount()
        site.databases.check_files()
        site.model.compare(site.databases.contents())
    except Violation as violation:
        log = site.daemon.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        print("The daemon's log ends:", *log, f"\nFAILED with seed {seed} {place}", violation, sep="\n")
        return False
    finally:
        print_report(player.tally, time.monotonic() - started)
    print(f"Passed with seed {seed}.")
    return True


def main() -> int:
    arguments = parse_arguments()
    # The user's PGHOST and the like must not steer the checker to another server.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    with open_site(Path(os.environ["SPOOLFS_BINARY"])) as site:
        return 0 if soak(site, arguments.seed, arguments.faults) else 1


if __name__ == "__main__":
    sys.exit(main())
