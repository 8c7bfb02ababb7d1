import pytest


@pytest.fixture
def report(capsys):
    """Prints a line of figures, whether or not the test passes."""

    def show(line):
        with capsys.disabled():
            print(f"\n{line}")

    return show
