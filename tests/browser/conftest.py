import pytest

from tests.support.page import open_page


@pytest.fixture
def page(browser, url):
    with open_page(browser, url) as page:
        yield page
