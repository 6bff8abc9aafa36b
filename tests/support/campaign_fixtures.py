import pytest


@pytest.fixture
def box(perfcast):
    """The command, with this computer deployed as `box`: shared, and with a folder of its own."""
    perfcast("deploy", "box", "local", "--shared", "--directory", perfcast.folder / "remote")
    return perfcast
