"""Debian's Chromium, driven through Playwright. A test that uses it carries the marker `browser`."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must be gone before other tests run."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A fresh page. An uncaught error or a breach of its content security policy fails the test."""
    context, troubles = browser.new_context(), []
    context.set_default_timeout(30_000)
    page = context.new_page()
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    yield page
    context.close()
    assert not troubles
