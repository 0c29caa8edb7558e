"""Turns `spoolfs --help` into the reference in the man page and in the docs.

reference.py man SPOOLFS TEMPLATE    prints the scdoc template, with @OPTIONS@ and @KEYS@ filled in
reference.py update SPOOLFS PAGE     rewrites the marked tables of a Markdown page
"""

import re
import subprocess
import sys
from pathlib import Path

# For each heading, its terms and their meanings.
Sections = dict[str, list[tuple[str, str]]]

SECTION = re.compile(r"^(\S.*):\n((?:  .*\n)+)", re.MULTILINE)
ENTRY = re.compile(r"^  (\S.*?)\s{2,}(\S.*)$", re.MULTILINE)
MARKED_TABLE = re.compile(r"^(<!-- from --help: (.*) -->\n)(?:\n?(?:\|.*\n)+)?", re.MULTILINE)


def read_sections(help_text: str) -> Sections:
    return {heading: ENTRY.findall(body) for heading, body in SECTION.findall(help_text)}


def holds_flags(heading: str) -> bool:
    return heading.startswith("Options of ")


def spell_scdoc(sections: Sections, flags: bool) -> str:
    def escape(text: str) -> str:
        return re.sub(r"`(.*?)`", r"*\1*", re.sub(r"([\\*_])", r"\\\1", text))

    blocks = []
    for heading, entries in sections.items():
        if holds_flags(heading) == flags:
            blocks.append(f"## {heading}")
            blocks += [f"*{escape(term)}*\n\t{escape(meaning)}" for term, meaning in entries]
    return "\n\n".join(blocks)


def spell_table(heading: str, entries: list[tuple[str, str]]) -> str:
    rows = [("option" if holds_flags(heading) else "key", "meaning"), ("---", "---")]
    rows += [(f"`{term}`", meaning) for term, meaning in entries]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows)


def fill_page(page: str, sections: Sections) -> str:
    marked = {heading for _, heading in MARKED_TABLE.findall(page)}
    if unmatched := marked ^ set(sections):
        raise ValueError(f"either --help or the page lacks these headings: {sorted(unmatched)}")
    return MARKED_TABLE.sub(lambda mark: f"{mark[1]}\n{spell_table(mark[2], sections[mark[2]])}", page)


def main(action: str, program: str, path: str) -> None:
    sections = read_sections(subprocess.check_output([Path(program).resolve(), "--help"], text=True))
    text = Path(path).read_text(encoding="utf-8")
    if action == "update":
        Path(path).write_text(fill_page(text, sections), encoding="utf-8")
    else:
        text = text.replace("@OPTIONS@", spell_scdoc(sections, flags=True))
        print(text.replace("@KEYS@", spell_scdoc(sections, flags=False)), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
