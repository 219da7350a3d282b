"""The rules file while Cistern runs: each way to reload it, and SAVE RULES."""

import resource
import signal

import pytest

from harness import CACHE_EVERYTHING, DatabaseError, eventually

pytestmark = pytest.mark.only("postgres")

SHORTER = CACHE_EVERYTHING.replace("10m", "5s")


def ttl(admin):
    return admin.value("SELECT ttl FROM rules WHERE name = 'everything'")


def file_error(admin):
    return eventually(lambda: admin.value("SELECT rules_error FROM status"), "the file's error")


def write_in_place(file):
    file.write_bytes(b"\xef\xbb\xbf" + SHORTER.replace("\n", "\r\n").encode())


def rename_over(file):
    file.with_name("new").write_text(SHORTER)
    file.with_name("new").replace(file)


def link(path, target):
    path.with_name("link").symlink_to(target)
    path.with_name("link").replace(path)


@pytest.mark.parametrize("change", [write_in_place, rename_over])
def test_a_change_on_disk_is_noticed(proxy, admin, change):
    change(proxy.rules_file)
    eventually(lambda: ttl(admin) == "5s", "the new rules")


def test_each_swap_of_a_config_map_is_noticed(proxy, admin):
    file = proxy.rules_file
    for version in ("1s", "2s"):
        file.with_name(version).mkdir()
        (file.with_name(version) / file.name).write_text(CACHE_EVERYTHING.replace("10m", version))
        link(file.with_name("..data"), version)
        if not file.is_symlink():
            link(file, f"..data/{file.name}")
        eventually(lambda: ttl(admin) == version, "the new rules")


def test_reload_is_live_when_it_returns(proxy, admin):
    proxy.rules_file.write_text(SHORTER)
    admin.run("RELOAD")
    assert ttl(admin) == "5s"


def test_sighup_reloads_a_file_that_seems_unchanged(proxy):
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in proxy.process.output(), "a reload")


def test_a_bad_file_keeps_the_old_rules_and_shows_its_error(proxy, admin):
    proxy.rules_file.write_text(CACHE_EVERYTHING.replace("ttl", "tll"))
    assert 'rules.toml:3: unknown key "tll"' in file_error(admin)
    eventually(lambda: 'unknown key "tll"' in proxy.process.output(), "the error in the log")
    for command in ("RELOAD", "SAVE RULES"):
        with pytest.raises(DatabaseError, match="tll"):
            admin.run(command)
    assert ttl(admin) == "10m"
    admin.run("SAVE RULES FORCE")
    assert admin.value("SELECT rules_error FROM status") is None
    assert "tll" in proxy.rules_file.with_suffix(".toml.rejected").read_text()


def test_changes_to_both_the_file_and_the_console_are_kept(proxy, admin):
    admin.run("INSERT INTO rules (name, user) VALUES ('console', 'web')")
    proxy.rules_file.write_text(SHORTER)
    admin.run("RELOAD")
    assert admin.rows("SELECT name, ttl, unsaved FROM rules, status") == [
        ("console", "1m", "t"), ("everything", "5s", "t")]


@pytest.mark.parametrize("cure, winner", [("RELOAD FORCE", "5s"), ("SAVE RULES FORCE", "7s")])
def test_a_conflict_waits_for_the_dba(proxy, admin, cure, winner):
    admin.run("UPDATE rules SET ttl = '7s'")
    proxy.rules_file.write_text(SHORTER)
    assert 'both changed ttl of rule "everything"' in file_error(admin)
    with pytest.raises(DatabaseError, match=cure):
        admin.run("SAVE RULES")
    assert (ttl(admin), proxy.rules_file.read_text()) == ("7s", SHORTER)
    admin.run(cure)
    assert ttl(admin) == winner and winner in proxy.rules_file.read_text()
    assert admin.rows("SELECT unsaved, rules_error FROM status") == [("f", None)]


def test_saving_keeps_comments_and_the_mode(proxy, admin):
    proxy.rules_file.write_text('# top\n[[rule]] # head\nname = "gone"\nuser = "x" # why\n\n# second\n'
                                + CACHE_EVERYTHING.replace('"10m"', '"10m" # long') + "# end\n")
    proxy.rules_file.chmod(0o640)
    admin.script("RELOAD", "DELETE FROM rules WHERE name = 'gone'", "UPDATE rules SET ttl = '1h'", "DISABLE HINTS",
                 "SAVE RULES", "RELOAD FORCE")
    assert admin.rows("SELECT name, ttl, hints FROM rules, status") == [("everything", "1h", "f")]
    for comment in ("# top", "# head", "# why", "# second", "# long", "# end"):
        assert comment in proxy.rules_file.read_text()
    assert proxy.rules_file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("wire", ["postgres", "mysql"])
def test_odd_text_survives_the_round_trip(proxy, wire, prepared):
    admin, odd = proxy.consoles[wire].connect(prepared=prepared), "it's \"q\" '''\n[[rule]] # \\d; --\r\tnaïve 日本 🍎"
    admin.run("INSERT INTO rules (name, pattern, comment) VALUES (?, ?, ?)", odd, odd, odd)
    admin.script("SAVE RULES", "DELETE FROM rules", "RELOAD FORCE")
    assert admin.rows("SELECT name, pattern, comment FROM rules WHERE position = 1") == [(odd, odd, odd)]


def test_a_death_in_the_middle_of_saving_leaves_the_old_file(proxy, admin):
    admin.run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000)"
              " INSERT INTO rules (name, user) SELECT 'rule ' || i, 'web' FROM n")
    proxy.expect_death()
    # The kernel kills it when it has written this much of the new file.
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    resource.prlimit(proxy.process.pid, resource.RLIMIT_CORE, (0, 0))
    with pytest.raises(ConnectionError):
        admin.run("SAVE RULES")
    assert proxy.process.stop() == -signal.SIGXFSZ
    assert proxy.rules_file.read_text() == CACHE_EVERYTHING
