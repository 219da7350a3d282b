"""Login plugins that take a token, or that Cistern cannot use. conftest.py does not collect this file on MySQL."""

import ssl

import pymysql
import pytest

from drivers import mysql_login
from harness import PASSWORD, Cistern, DatabaseError, MySQLServer, scratch_directory
from harness.certificates import Authority

TOKEN = "db.example:3306/?Action=connect&X-Amz-Signature=" + "f" * 300


@pytest.fixture(scope="module")
def authority():
    with scratch_directory() as directory:
        yield Authority(directory)


@pytest.fixture(scope="module")
def secured(authority):
    """MariaDB's test plugin asks for the password in the clear, as Amazon's IAM plugin does."""
    pem = authority.issue("mysql")
    with MySQLServer({"ssl-cert": pem, "ssl-key": pem, "plugin-maturity": "unknown"}) as server:
        server.administer("INSTALL SONAME 'auth_test_plugin'", "INSTALL SONAME 'auth_ed25519'",
                          f"CREATE USER by_token IDENTIFIED VIA cleartext_plugin_server AS '{TOKEN}'",
                          f"CREATE USER by_curve IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')",
                          "GRANT SELECT ON shop.* TO by_token, by_curve")
        yield server


def user_of(proxy, password, authority=None):
    tls = {"ssl": ssl.create_default_context(cafile=authority.file)} if authority else {}
    with pymysql.connect(**mysql_login(proxy) | tls | {"user": "by_token", "password": password}) as connection:
        (cursor := connection.cursor()).execute("SELECT CURRENT_USER(), RAND()")
        return cursor.fetchone()[0]


@pytest.mark.parametrize("flags", [[], ["--pool-size", "1"]], ids=["relayed", "pooled"])
def test_a_token_works_inside_tls_only(secured, authority, flags):
    flags = ["--tls-cert", str(authority.issue("cistern")), *flags]
    with Cistern(secured, flags=flags) as proxy:
        for _ in range(2):
            assert user_of(proxy, TOKEN, authority) == "by_token@%"
            with pytest.raises(pymysql.OperationalError, match="1045"):
                user_of(proxy, "wrong", authority)
        with pytest.raises(pymysql.OperationalError, match="TLS"):
            user_of(proxy, TOKEN)
        assert TOKEN not in proxy.process.output()
    with Cistern(secured, flags=flags, backend=secured.url("monitor") + "?ssl-mode=DISABLED") as proxy:
        with pytest.raises(pymysql.OperationalError, match="TLS"):
            user_of(proxy, TOKEN, authority)


@pytest.mark.parametrize("users", [None, f'[[user]]\nname = "by_curve"\npassword = "{PASSWORD}"\n'],
                         ids=["database", "file"])
def test_a_plugin_that_cannot_work_is_refused_by_name(secured, users):
    with Cistern(secured, flags=["--pool-size", "1"], users=users) as proxy:
        with pytest.raises(DatabaseError, match="ed25519"):
            proxy.connect("by_curve").run("SELECT RAND()")
