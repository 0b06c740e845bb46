import re
from pathlib import Path

import click
import pytest

from edge_runtime.cli import main
from edge_runtime.site.config import load_site
from trainer.cli import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
EXAMPLE_SITES = sorted(ROOT.glob("firmware_config/*/site.toml"))


def command_lines(group, line):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from command_lines(command, f"{line} {name}")
        else:
            yield f"{line} {name}"


COMMANDS = [*command_lines(main, "tbm-edge"), *command_lines(commands, "tbm-trainer")]


@pytest.mark.parametrize("line", COMMANDS)
def test_every_command_is_documented(line):
    assert line in MANUAL


def test_the_manual_names_no_command_that_does_not_exist():
    named = set(
        re.findall(r"(?:`|^|sudo )(tbm-(?:edge|trainer) [a-z][a-z-]+)", MANUAL, re.MULTILINE)
    )
    known = {" ".join(line.split()[:2]) for line in COMMANDS}
    assert named - known <= {"tbm-edge tells"}  # the README's first words


def test_the_manual_names_no_option_that_its_command_lacks():
    groups = {"tbm-edge": main, "tbm-trainer": commands}
    lines = re.findall(r"(tbm-(?:edge|trainer)) ([a-z-]+) ([^`\n]*--[^`\n]*)", MANUAL)
    assert len(lines) > 20
    for program, name, rest in lines:
        command = groups[program].get_command(click.Context(groups[program]), name)
        known = {option for one in command.params for option in one.opts} | {"--help"}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known, f"{program} {name} {rest}"


@pytest.mark.parametrize("path", EXAMPLE_SITES, ids=lambda path: path.parent.name)
def test_an_example_site_gives_the_type_that_the_starter_needs(path):
    assert load_site(path).machine.type


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
