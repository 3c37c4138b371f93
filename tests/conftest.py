import pytest
from hypothesis import settings

import mutan
from tests.support.paths import CAT, ROOT

pytest_plugins = ["tests.support.hub", "tests.support.server"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    """Mark each test with the name of its directory: unit, integration or browser."""
    item.add_marker(item.path.relative_to(ROOT / "tests").parts[0])


@pytest.fixture(scope="session")
def vqa():
    return mutan.load(ROOT / "weights", device="cpu")


@pytest.fixture(scope="session")
def cat(vqa):
    return vqa.see(CAT)
