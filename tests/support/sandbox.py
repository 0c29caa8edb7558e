"""One test's private home: its folder, its environment, and the sanitizer reports of what it ran."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from postgres_server import environment_without_postgres_settings
from support.commands import TIME_LIMIT_SECONDS, Result, run

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SPOOLFS_BINARY", ROOT / "build/spoolfs")).resolve()

# The user's own credentials, agents, proxies and clusters are no business of a test.
STEERS_A_CLIENT = re.compile(r"AWS_|SSH_|SSL_CERT|SLURM_|SBATCH_|RCLONE_|\w+_proxy$", re.IGNORECASE)
SANITIZER_REPORT = re.compile(r"runtime error:|(ERROR|WARNING|FATAL): \w+Sanitizer")
# Distinct from the product's own exit codes, so that a report never passes for an expected failure.
SANITIZER_EXIT_STATUS = 86


@cache
def binary_is_sanitized() -> bool:
    return BINARY.exists() and re.search(rb"__[at]san_init", BINARY.read_bytes()) is not None


class Sandbox:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.home = path / "home"
        self.home.mkdir()
        # Goes before every command, the daemon's too: a way to run them all with fewer privileges.
        self.launcher: list[str] = []
        self._stderr_reports: list[str] = []

        reporting = f"log_path={self.home}/sanitizer:exitcode={SANITIZER_EXIT_STATUS}"
        self.env = {
            **{
                name: value
                for name, value in environment_without_postgres_settings().items()
                if not STEERS_A_CLIENT.match(name)
            },
            "PATH": f"{BINARY.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / "config"),
            "XDG_STATE_HOME": str(self.home / "state"),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "XDG_DATA_HOME": str(self.home / "data"),
            "XDG_RUNTIME_DIR": str(self.home),
            "LC_ALL": "C.UTF-8",
            "SPOOLFS_BINARY": str(BINARY),
            # GLib's own allocator hides errors from the sanitizers, and its complaints are bugs.
            "G_SLICE": "always-malloc",
            "G_DEBUG": "fatal-criticals",
            "ASAN_OPTIONS": reporting,
            "UBSAN_OPTIONS": f"{reporting}:halt_on_error=1:print_stacktrace=1",
            "TSAN_OPTIONS": f"{reporting}:second_deadlock_stack=1",
        }

    def run(self, *command: object, check: bool = True, timeout: float = TIME_LIMIT_SECONDS) -> Result:
        result = run([*self.launcher, *command], cwd=self.path, env=self.env, check=check, timeout=timeout)
        self.note_stderr(result.stderr)
        return result

    def sh(
        self, script: str, *arguments: object, check: bool = True, timeout: float = TIME_LIMIT_SECONDS
    ) -> Result:
        """Runs bash, with pipefail, in the test's folder. The arguments are "$1", "$2" and so on."""
        return self.run(
            "bash", "-o", "pipefail", "-c", script, "bash", *arguments, check=check, timeout=timeout
        )

    def spoolfs(self, *arguments: object, check: bool = True) -> Result:
        return self.run(BINARY, *arguments, check=check)

    def note_stderr(self, stderr: str) -> None:
        """GCC's UBSan ignores log_path when it is linked beside ASan."""
        if SANITIZER_REPORT.search(stderr):
            self._stderr_reports.append(stderr)

    def sanitizer_reports(self) -> list[str]:
        logs = [log.read_text(errors="replace") for log in sorted(self.home.glob("sanitizer.*"))]
        return [log for log in logs if "Sanitizer" in log or "runtime error" in log] + self._stderr_reports
