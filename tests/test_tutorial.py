from cogapp import Cog

from tests.tutorial_shell import ROOT


def test_the_tutorial_shows_what_its_commands_print():
    stale = Cog().main(["cog", "--check", "--diff", str(ROOT / "docs" / "tutorial.md")])
    assert not stale, "run `make docs`"
