import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.shared.lab import open_lab
from tests.web.browser import PAGE_PATIENCE, Tabs

expect.set_options(timeout=PAGE_PATIENCE)

# Only root can make accounts, and serve them.
collect_ignore_glob = [] if os.geteuid() == 0 else ["test_*_shared.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames:
            item.add_marker("browser")


# Playwright keeps an event loop running, which the tests of other folders cannot have.
@pytest.fixture(scope="package")
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "These tests need Chromium. Install it, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"]))
        browser.close()


@pytest.fixture
def tabs(chromium):
    yield (opened := Tabs(chromium))
    opened.close()
    assert opened.complaints == []


@pytest.fixture(scope="package")
def _long_lived_lab():
    with open_lab() as opened:
        yield opened


@pytest.fixture
def lab(_long_lived_lab):
    """Four Unix users and their idle shared server, which earlier tests have used too."""
    yield _long_lived_lab
    _long_lived_lab.site.clear()
