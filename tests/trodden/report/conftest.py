import pytest

from benchmarks.browser import ABSENT, CHROMIUM, open_browser


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip(ABSENT)
    with open_browser() as chromium:
        yield chromium


@pytest.fixture
def opened(browser):
    """Opens a report. The test fails if the page logs anything, shows a dialog or asks for another file."""
    context, faults = browser.new_context(offline=True), []

    def open_report(path, width=1280):
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert faults == []
