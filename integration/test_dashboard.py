"""A DBA's jobs on the dashboard, in a real browser."""

import pytest
from selenium.webdriver import ActionChains, Keys

from harness import CACHE_EVERYTHING, PASSWORD, SERVERS, Cistern, eventually
from harness.browser import chromium, log_in

pytestmark = pytest.mark.only("postgres")

MARKUP = "<img src=x onerror=alert(1)>"
THREE_RULES = "".join(f'[[rule]]\nname = "{name}"\nuser = "{name}"\n' for name in ("app", "two", "three"))


class Page:
    def __init__(self, browser):
        self.browser, self.script = browser, browser.execute_script

    def open(self, proxy):
        log_in(self.browser, proxy.http_port, PASSWORD)
        self.shows("#figures", "Hit rate")

    def text(self, part):
        return self.script("const it = document.querySelector(arguments[0]);"
                           "return it?.checkVisibility() ? it.innerText : ''", part)

    def shows(self, part, text):
        eventually(lambda: text in self.text(part), f"{text!r} in {part}")

    def hides(self, part, text=""):
        eventually(lambda: text not in self.text(part) or not self.text(part), f"{text!r} to leave {part}")

    def find(self, selector):
        return eventually(lambda: self.browser.find_elements("css selector", selector), selector)[0]

    def button(self, part, label):
        found = eventually(lambda: self.script(
            "return [...document.querySelectorAll(arguments[0] + ' button')]"
            ".find((it) => (it.ariaLabel ?? it.innerText) === arguments[1])", part, label), f"the button {label}")
        self.script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def fill(self, **values):
        for name, value in values.items():
            self.find(f"#editor [name={name}]").clear()
            self.find(f"#editor [name={name}]").send_keys(value)
        self.button("#editor", "Apply").click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        return self.script("const it = document.activeElement; return it.ariaLabel || it.name || it.innerText")

    def tab_to(self, label):
        eventually(lambda: self.focused() == label or self.press(Keys.TAB), f"the focus to reach {label}")

    def column(self, table, place):
        return self.script(f"return [...document.querySelectorAll('{table} td:nth-child({place})')]"
                           ".map((it) => it.firstChild?.textContent)")

    def await_refreshes(self, count=2):
        def loads():
            return self.script("return performance.getEntriesByName(new URL('api/state', location)).length")

        wanted = loads() + count
        eventually(lambda: loads() >= wanted, "the page to refresh")


@pytest.fixture
def page():
    with chromium() as browser:
        browser.set_window_size(1300, 900)
        yield Page(browser)
        fetched = browser.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert fetched and all(url.startswith(browser.current_url) for url in fetched)


def test_one_query_among_500_is_found_cached_tuned_and_kept(page, table, start_cistern):
    proxy = start_cistern("", console=True)
    client, needle = proxy.connect(), f"SELECT name AS needle FROM {table} WHERE id = 1"
    proxy.warm(client, f"/* cache_ttl=60000 */ SELECT 0 FROM {table}")
    client.script(*[f"SELECT name AS hay{number} FROM {table}" for number in range(498)] * 2, needle)
    page.open(proxy)
    page.shows("#pages", "1 to 50 of 500")
    page.button("#pages", "Next").click()
    page.shows("#pages", "51 to 100")
    for order in ("descending", "ascending"):
        page.button("#digests", "Hit rate").click()
        page.shows(f'#digests [aria-sort="{order}"]', "Hit rate")
    page.button("#digests", "Hit rate").click()
    eventually(lambda: page.column("#digests", 1)[0].startswith("SELECT ? FROM"), "the query that hit to lead")

    page.find("#search").send_keys("NEEDLE app")
    page.shows("#pages", "1 to 1 of 1")
    page.shows("#digests", "no rule")
    page.button("#digests", "Cache").click()
    page.hides("#digests", "no rule")
    assert proxy.runs(client, needle, times=9) == 1
    page.shows("#digests", "80%")

    [name] = page.column("#rules", 2)
    page.button("#rules", f"Edit {name}").click()
    page.fill(ttl="soon")
    page.shows("#editor-problem", "ttl")
    page.fill(ttl="2h")
    page.shows("#rules", "2h")
    page.shows("#rules", "not saved")
    page.button("#unsaved", "Save").click()
    page.hides("#unsaved")
    page.hides("#rules", "not saved")

    page.browser.refresh()
    page.shows("#rules", "2h")
    proxy.restart()
    page.shows("#problem", "Log in again")
    page.open(proxy)
    page.shows("#rules", "2h")
    proxy.warm(proxy.connect(), needle)


def test_the_details_say_why_a_query_misses_and_advice_is_applied(page, table, start_cistern, apple):
    proxy = start_cistern("", console=True)
    client = proxy.connect()
    proxy.runs(client, apple, times=100)
    page.open(proxy)
    page.button("#advice", "Apply").click()
    page.shows("#rules", "digest-")
    for _ in range(10):
        client.script(f"UPDATE {table} SET name = name", apple, apple)
    page.shows("#advice", f"UPDATE {table}")
    page.button("#digests", "Details").click()
    for text in ("Evicted by a write", f"UPDATE {table} SET name = name", "Have the write name its rows"):
        page.shows("#detail", text)
    assert "No enabled rule" not in page.text("#detail")
    page.press(Keys.ESCAPE)
    page.hides("#detail")


def test_rules_are_added_ordered_and_removed_by_keyboard(page, table, start_cistern):
    proxy = start_cistern(THREE_RULES, console=True)
    page.open(proxy)
    page.tab_to("Add a rule")
    page.press(Keys.ENTER, "new", Keys.TAB, "ordres", Keys.ENTER)
    page.shows("#message", '"ordres"')
    page.tab_to("Move new up")
    for place in (2, 1, 0):
        page.press(Keys.ENTER)
        eventually(lambda: page.column("#rules", 2)[place] == "new", "the rule to move")
        assert page.focused() == "Move new up"
    assert page.text("#message") == ""

    page.tab_to("two")
    proxy.admin().run("DELETE FROM rules WHERE name = 'app'")
    eventually(lambda: "app" not in page.column("#rules", 2), "the rule to go")
    page.press(Keys.SPACE)
    eventually(lambda: proxy.admin().rows("SELECT name FROM rules WHERE NOT enabled") == [("two",)], "the switch")
    page.tab_to("Remove three")
    page.press(Keys.ENTER)
    page.browser.switch_to.alert.accept()
    eventually(lambda: page.column("#rules", 2) == ["new", "two"], "the rule to be removed")
    page.tab_to("Save")
    page.press(Keys.ENTER)
    eventually(lambda: "three" not in proxy.rules_file.read_text(), "the rules to be saved")


def test_a_refresh_keeps_the_scroll_a_selection_and_a_click(page, table, start_cistern):
    proxy = start_cistern(THREE_RULES, console=True)
    client, reads = proxy.connect(), [f"SELECT name AS n{number} FROM {table}" for number in range(40)]
    client.script(*reads, reads[0])
    page.open(proxy)
    page.find("[role=switch][aria-label=two]").click()
    page.shows("#unsaved", "not saved")
    page.script("scrollTo(0, 1500)")
    page.await_refreshes()
    assert page.script("return scrollY") == 1500

    page.script("getSelection().selectAllChildren(document.querySelector('#digests td'))")
    client.script(*[reads[7]] * 1233)
    page.shows("#digests", "1,234")
    assert page.column("#digests", 1)[:2] == [reads[7], reads[0]]
    assert page.script("return getSelection().toString()") == reads[0]

    ActionChains(page.browser).click_and_hold(page.button("#rules", "Edit three")).perform()
    page.await_refreshes()
    ActionChains(page.browser).release().perform()
    page.shows("#editor", "Edit three")


def test_text_stays_text_and_fits_a_phone(page, table, start_cistern):
    proxy = start_cistern(f'[[rule]]\nname = "{MARKUP}"\n', console=True)
    columns = ", ".join(f"name AS column_{number}" for number in range(60))
    proxy.warm(proxy.connect(), f'SELECT name AS "{MARKUP}", {columns} FROM {table}')
    log_in(page.browser, proxy.http_port, "wrong")
    page.shows("#problem", "Wrong user or password")
    page.open(proxy)
    page.browser.set_window_size(375, 700)
    page.shows("#rules", MARKUP)
    page.shows("#digests", table)
    assert "column_30" not in page.text("#digests") and page.text("#problem") == ""
    page.find("#digests summary").click()
    page.await_refreshes()
    assert "column_30" in page.text("#digests")
    page.button("#digests", "Details").click()
    page.shows("#detail", MARKUP)
    assert page.browser.find_elements("css selector", "main img, dialog img") == []
    assert page.script("return [document.documentElement, document.querySelector('#detail')]"
                       ".every((it) => it.scrollWidth <= it.clientWidth)")


def test_idle_time_is_a_gap_and_an_open_page_costs_the_database_no_login(page, server, table, start_cistern):
    server.connect().script(f"INSERT INTO {table} SELECT n, 'n', n FROM generate_series(4, 100000) n",
                            f"ANALYZE {table}")
    proxy = start_cistern(CACHE_EVERYTHING, console=True)
    client, scan = proxy.connect(), f"SELECT id FROM {table} WHERE stock = 5"
    proxy.warm(client, scan)
    page.open(proxy)
    page.shows("#advice", "CREATE INDEX")
    log = server.watch()
    for _ in range(2):
        eventually(lambda: client.run(scan) and "now 100%" in page.text("#rate-chart"), "hits on the chart")
        page.shows("#rate-chart", "idle")
    assert len(page.browser.find_elements("css selector", "#rate-chart polyline")) >= 2
    assert log.runs("reltuples") == 0


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_stopped_database_and_a_hung_cistern_are_reported_until_they_recover(page, engine):
    with SERVERS[engine]() as server, Cistern(server, console=True) as proxy:
        page.open(proxy)
        page.shows("#backends", "served")
        with server.down():
            page.shows("#problem", "The database does not answer")
            assert "served" not in page.text("#backends")
        page.shows("#backends", "served")
        page.hides("#problem")

        proxy.pause()
        page.shows("#problem", "Cistern does not answer. The figures are from")
        page.find("main.stale")
        proxy.resume()
        page.hides("#problem")
        page.find("main:not(.stale)")

        page.button("header", "Log out").click()
        page.shows("#login", "Password")
