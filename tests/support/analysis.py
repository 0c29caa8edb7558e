"""The Python that has Spark, Dask and their like, and a session of it that lasts for several questions."""

import itertools
import json
from typing import Any

from support.background import Background
from support.sandbox import Sandbox
from support.servers import SERVERS, find_server
from support.waiting import wait_until

ANALYSIS = SERVERS / "analysis"
ANSWER_SECONDS = 120

# Runs its argument, and then answers each line of its input in a file.
INTERPRETER = """
import json, os, sys
exec(sys.argv[1])
for number, line in enumerate(sys.stdin):
    try:
        answer = {"value": eval(line)}
    except Exception as error:
        answer = {"error": repr(error)[:2000] + str(error)[:2000]}
    with open("answer", "w") as file:
        json.dump(answer, file)
    os.rename("answer", f"answer-{number}")
"""


def offer_analysis_tools(sandbox: Sandbox) -> None:
    """Puts them on the sandbox's path. Skips the test if they are missing, as find_server does."""
    find_server(str(ANALYSIS / "bin/pyspark"))
    sandbox.env["PATH"] = f"{ANALYSIS}/bin:{sandbox.env['PATH']}"
    sandbox.env["JAVA_HOME"] = str(ANALYSIS / "lib/jvm")
    sandbox.env[
        "JAVA_TOOL_OPTIONS"
    ] = f"-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir={sandbox.home}"
    sandbox.env["SPARK_LOCAL_IP"] = sandbox.env["SPARK_LOCAL_HOSTNAME"] = "127.0.0.1"
    sandbox.env["TMPDIR"] = str(sandbox.home)


class SessionError(Exception):
    pass


class Session:
    def __init__(self, sandbox: Sandbox, prelude: str) -> None:
        self._folder = sandbox.path
        self._numbers = itertools.count()
        self._python = Background(sandbox, 'exec python -c "$1" "$2"', INTERPRETER, prelude)

    def call(self, function: str, *arguments: object) -> Any:
        """Calls a function of the prelude. The arguments arrive as strings."""
        file = self._folder / f"answer-{next(self._numbers)}"
        self._python.feed(f"{function}(*{[str(argument) for argument in arguments]})\n")
        wait_until(lambda: file.exists() or not self._python.is_running(), "it answers", ANSWER_SECONDS)
        assert file.exists(), self._python.wait().stderr
        answer = json.loads(file.read_text())
        if "error" in answer:
            raise SessionError(answer["error"])
        return answer["value"]

    def close(self) -> None:
        self._python.close()
