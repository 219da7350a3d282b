"""The dashboard, in a real browser."""

import pytest

from harness import PASSWORD, eventually
from harness.browser import chromium, log_in

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.only("postgres")
def test_an_admin_logs_in_sees_live_figures_and_switches_a_rule(table, start_cistern):
    proxy = start_cistern(f'[[rule]]\nname = "{MARKUP}"\n', console=True)
    client, read = proxy.connect(), f'SELECT name AS "{MARKUP}" FROM {table}'
    proxy.warm(client, read)

    with chromium() as browser:
        def shows(part, text):
            script = "const it = document.querySelector(arguments[0]); return it.checkVisibility() && it.innerText"
            eventually(lambda: text in (browser.execute_script(script, part) or ""), f"{text!r} in {part}")

        log_in(browser, proxy.http_port, "wrong")
        shows("#problem", "Wrong user or password")
        log_in(browser, proxy.http_port, PASSWORD)
        shows("#rules", MARKUP)
        shows("#digests", MARKUP)
        assert browser.find_elements("css selector", "main img") == []

        assert proxy.runs(client, read, times=1000) == 0
        shows("#figures", f"{int(proxy.admin().value('SELECT calls FROM cache')):,}")
        shows("#rate-chart", "ago")
        for runs in (1, 0):
            browser.execute_script("document.querySelector('[role=switch]').click()")
            eventually(lambda: proxy.runs(client, read) == runs, "the database's traffic to change")
            shows("#bypasses", "rule")

        browser.set_window_size(400, 800)
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        fetched = browser.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert fetched and all(url.startswith(f"http://127.0.0.1:{proxy.http_port}/") for url in fetched)
