"""Checks that includes and calls go down the table of layers in docs/architecture.md, and that no function is
left without a caller. Takes a build folder."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REGISTRY = "drivers/registry.c"
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)


def read_layers() -> list[str]:
    """From the top. Any of them may include the contracts."""
    layers = re.findall(r"^\| `(fs/\w+|drivers)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    return [*layers, "include/spoolfs"]


def folder_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


def layer_of(path: str) -> str:
    return "drivers" if path.startswith("drivers/") else folder_of(path)


def may_use(layers: list[str], user: str, used: str) -> bool:
    if layer_of(user) not in layers or layer_of(used) not in layers:
        return False
    if layer_of(user) == layer_of(used) == "drivers" and user != REGISTRY:
        return folder_of(user) == folder_of(used)
    return layers.index(layer_of(user)) <= layers.index(layer_of(used))


def check_includes(layers: list[str]) -> Iterator[str]:
    for path in sorted(path for top in ("fs", "drivers", "include") for path in (ROOT / top).rglob("*.[ch]")):
        user = str(path.relative_to(ROOT))
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.M):
            places = (folder / name for folder in (path.parent, ROOT / "include", ROOT / "fs"))
            generated = path.parent / name
            used = str(next(filter(Path.exists, places), generated).resolve().relative_to(ROOT))
            passes_contracts = {user.split("/")[0], used.split("/")[0]} == {"drivers", "fs"}
            if passes_contracts or not may_use(layers, user, used):
                yield f"{user} may not include {used}"


def list_symbols(build: Path) -> Iterator[tuple[str, str, str]]:
    """Each source file, with the names that it defines or uses, and nm's letter for which."""
    for command in json.loads((build / "compile_commands.json").read_text()):
        source = (build / command["file"]).resolve()
        if source.is_relative_to(ROOT) and source.relative_to(ROOT).parts[0] in ("fs", "drivers"):
            listing = ["gcc-nm", "--extern-only", "--portability", command["output"]]
            for line in subprocess.check_output(listing, cwd=build, text=True).splitlines():
                name, kind = line.split()[:2]
                yield str(source.relative_to(ROOT)), name, kind


def check_calls(layers: list[str], build: Path) -> Iterator[str]:
    symbols = list(list_symbols(build))
    homes = {name: source for source, name, kind in symbols if kind != "U" and not name.startswith("_")}
    if "main" not in homes:
        yield f"{build} has no symbols to check"
    uses = [(source, name) for source, name, kind in symbols if kind == "U" and name in homes]
    for source, name in uses:
        if not may_use(layers, source, homes[name]):
            yield f"{source} may not call {name}, of {homes[name]}"
    for name in sorted(homes.keys() - {name for _, name in uses} - {"main"}):
        code = COMMENT_OR_LITERAL.sub("", (ROOT / homes[name]).read_text())
        if len(re.findall(rf"\b{name}\b", code)) < 2:
            yield f"{homes[name]}: nothing uses {name}"


def main() -> int:
    layers = read_layers()
    findings = [*check_includes(layers), *check_calls(layers, Path(sys.argv[1]).resolve())]
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
