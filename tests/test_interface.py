"""What a release offered stays. Add to the list with python -m tests.interface, and never take a line out of it."""

from tests import interface


def test_nothing_leaves_the_interface_and_nothing_joins_it_unlisted(cli):
    current = interface.current(lambda *arguments: cli(*arguments).stdout)
    assert sorted(interface.frozen() - current) == []
    assert sorted(current - interface.frozen()) == []
