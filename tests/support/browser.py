"""Real Chromium, and what every page must pass in it."""

from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

from django.test import Client
from playwright.sync_api import expect, sync_playwright

from support import servers

PATIENCE = 120_000
"""In milliseconds. It only ends a test that would hang."""
PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    # The browser's own toolbar, and a new frame for each document, cost more than the pages do.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,AimEnabled,"
    "RenderDocument,PaintHolding,OptimizationHints,MediaRouter,LensOverlay,NetworkTimeServiceQuerying,"
    "PreconnectToSearch,HttpsUpgrades,AutofillServerCommunication,SpareRendererForSitePerProcess",
    # No page lives long enough to repay the optimising compilers.
    "--js-flags=--no-opt --no-maglev --no-flush-bytecode --min-semi-space-size=32",
]

expect.set_options(timeout=PATIENCE)


@contextmanager
def chromium():
    """Its event loop runs in this thread, so Django refuses queries until it is closed."""
    program = servers.require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_ARGUMENTS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visitor(browser, url, *, expected=(), **options):
    """A page with cookies of its own.

    An error or warning on its console, such as a breach of the security policy, fails it, unless it is `expected`.
    """
    with browser.new_context(**{"base_url": url, "viewport": DESK, "reduced_motion": "reduce", **options}) as context:
        context.set_default_timeout(PATIENCE)
        page, errors = context.new_page(), []
        # Painting the window around the page would take half of the CPU. The page does not notice.
        window = _devtools(page).send("Browser.getWindowForTarget")["windowId"]
        _devtools(page).send("Browser.setWindowBounds", {"windowId": window, "bounds": {"windowState": "minimized"}})
        page.on("console", lambda said: said.type in ("error", "warning") and errors.append(f"{page.url}: {said.text}"))
        page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
        yield page
        unexpected = [error for error in errors if not any(text in error for text in expected)]
        assert not unexpected, unexpected


def sign_in(page, username, password):
    page.goto("/login/")
    page.get_by_label("User name").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
    page.get_by_role("button", name="Sign out").wait_for()


def session_of(user):
    client = Client()
    client.force_login(user)
    return next(iter(client.cookies.values()))


def take_session(page, url, session):
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": url}])


def prepare_for_faults(page):
    """Every page that it opens from now on has the checks, and does not refresh itself."""
    page.add_init_script(path=files("axe_playwright_python") / "axe.min.js")
    page.add_init_script(path=Path(__file__).with_name("checks.js"))


def faults(page, *, with_frame=True):
    """What is wrong with the page, unfolded: light at a desk, and dark on a phone.

    The frame is the header and the admin's side bar, which need not be checked on every page.
    """
    found = page.evaluate("withFrame => checks.atDesk(withFrame)", with_frame)
    missed = page.evaluate("checks.startTabbing()")
    # A date takes several presses. Pressing too often would leave the page.
    idle_rounds = 0
    while missed and idle_rounds < 8:
        page.keyboard.press("+".join(["Tab"] * missed))
        before, missed = missed, page.evaluate("checks.unreached().length")
        idle_rounds = idle_rounds + 1 if missed == before else 0
    found += page.evaluate("checks.keyboard()")
    _show_as(page, PHONE, "dark")
    found += page.evaluate("checks.onPhone()")
    _show_as(page, DESK, "light")
    return found


@cache
def _devtools(page):
    return page.context.new_cdp_session(page)


def _show_as(page, size, scheme):
    """Playwright's own way to resize would bring the window back."""
    metrics = {**size, "deviceScaleFactor": 1, "mobile": False, "dontSetVisibleSize": True}
    _devtools(page).send("Emulation.setDeviceMetricsOverride", metrics)
    page.emulate_media(color_scheme=scheme)
