"""Real Chromium, and what every page must pass in it."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from support import servers

PATIENT = {"timeout": 120_000}
# Preloading fetches stylesheets by script, which the security policy refuses.
_AXE = {"resultTypes": ["violations"], "preload": False}
PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}


@contextmanager
def chromium():
    program = servers.require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def visitor(browser, url):
    """A page with cookies of its own. Anything on its console, a breach of the security policy included, fails it."""
    with browser.new_context(base_url=url, viewport=DESK) as context:
        page, errors = context.new_page(), []
        page.on("console", lambda message: errors.append(f"{page.url}: {message.text}"))
        page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
        yield page
        assert errors == []


def sign_in(page, username, password):
    page.goto("/login/")
    page.get_by_label("User name").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
    page.get_by_role("button", name="Sign out").wait_for()


def faults(page):
    """Axe's serious findings, light at a desk and dark on a phone, and whether the page scrolls sideways."""
    found = []
    for scheme, size in (("dark", PHONE), ("light", DESK)):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size(size)
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        for violation in Axe().run(page, options=_AXE).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                found += [f"{scheme}: {violation['id']} at {node['html'][:120]}" for node in violation["nodes"][:3]]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append(f"it is wider than {size['width']} px")
    return found
