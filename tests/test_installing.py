"""What the plain install asks for on each system."""

from configparser import ConfigParser

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT


def plain_install(**system):
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    requirements = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    return {each.name for each in requirements if not each.marker or each.marker.evaluate(system)}


@pytest.mark.parametrize(
    ("platform", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("linux", "ppc64le", False),
    ],
)
def test_pygraphviz_is_asked_for_where_it_has_a_wheel(platform, machine, has_wheel):
    assert ("pygraphviz" in plain_install(sys_platform=platform, platform_machine=machine)) == has_wheel


def test_the_manual_installs_every_other_dependency_by_name():
    commands = (ROOT / "docs/installing.md").read_text(encoding="utf-8").split("```")[1]
    named = {word.strip('";') for word in commands.split()}
    assert plain_install(python_version="3.10") - named <= {"pygraphviz"}
    assert "pygraphviz" not in named
