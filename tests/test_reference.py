"""--help, the man page, the docs and the completion all show the tables in the code."""

import re

import pytest

from reference import fill_page, read_sections
from support.sandbox import BINARY, ROOT

pytestmark = pytest.mark.release_only

COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$1"
COMP_LINE=$2 COMP_POINT=${#2}
read -ra COMP_WORDS <<<"${2//=/ = }"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_spoolfs spoolfs
printf '%s\n' "${COMPREPLY[@]}"
"""


@pytest.fixture
def sections(spoolfs):
    return read_sections(spoolfs("--help").stdout)


@pytest.fixture
def complete(sh):
    return lambda line: set(sh(COMPLETE, ROOT / "packaging/completion.bash", line).stdout.split())


def keys_in(sections):
    terms = [term for entries in sections.values() for term, _ in entries]
    return {term.partition("=")[0] for term in terms if not term.startswith("-")}


def test_help_lists_every_key_that_a_job_takes(spoolfs, sections):
    refusal = spoolfs("run", "frobnicate=1", check=False).stderr

    assert keys_in(sections) == set(re.findall(r"the options are (.*)", refusal)[0].split(", "))


def test_the_docs_have_the_tables_of_help(sections):
    page = (ROOT / "docs/options.md").read_text()

    assert page == fill_page(page, sections), "run: ninja -C build update-docs"


def test_the_man_page_has_every_entry_of_help(sh, sections):
    page = sh("MANWIDTH=300 man --warnings --local-file $1", BINARY.parent / "man/spoolfs.1")
    text = " ".join(page.stdout.split())

    assert page.stderr == ""
    for entries in sections.values():
        for term, meaning in entries:
            assert f"{term} {meaning.replace('`', '')}" in text


@pytest.mark.parametrize(
    "line, offered",
    [
        ("spoolfs un", "unmount"),
        ("spoolfs mount --allow", "--allow-drop --allow-path"),
        ("spoolfs run --allow", "--allow-path"),
        ("spoolfs mount --fore", "--foreground"),
        ("spoolfs publish --", "--out --listen --writable --password-file --help"),
        ("spoolfs mount --set l", "list= lock_timeout="),
        ("spoolfs mount --set mode=up", "upsert"),
        ("spoolfs run --set=header=", "auto yes no"),
        ("spoolfs run validate=c", "count checksum"),
        ("spoolfs run pa", "param."),
        ("spoolfs mount --state s", "state"),
        ("spoolfs mount --max-spool s", ""),
        ("spoolfs mount --config config mnt s", "sales shop.db state"),
        ("spoolfs mount mnt a=sh", "shop.db"),
        ("spoolfs run --source a=sh", "shop.db"),
    ],
)
def test_bash_completes(complete, sandbox, line, offered):
    (sandbox.path / "state").mkdir()
    (sandbox.path / "shop.db").touch()
    (sandbox.path / "config").write_text("[source sales]\npath = shop.db\n")

    assert complete(line) == set(offered.split())


def test_bash_completes_every_key(complete, sections):
    assert {word.rstrip("=") for word in complete("spoolfs run ")} >= {
        key.removesuffix("NAME") for key in keys_in(sections)
    }


def test_bash_completes_what_can_be_unmounted(complete, mount, sqlite, sandbox):
    mounted = mount(sqlite)

    assert complete(f"spoolfs unmount {sandbox.path}/") == {str(mounted.path)}
