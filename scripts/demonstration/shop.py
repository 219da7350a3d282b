"""A small shop, and the engines' usual Python drivers to read it with."""

from typing import Any

import psycopg2
import pymysql

from harness import PASSWORD, Endpoint, Server

PRODUCTS, ORDERS = 100, 100_000

PRODUCT = "SELECT name, price FROM products WHERE id = 7"


def best_sellers(limit: int) -> str:
    return ("SELECT name, sum(quantity) AS sold FROM orders JOIN products ON products.id = product_id "
            f"GROUP BY name ORDER BY sold DESC, name LIMIT {limit}")


def stock_shop(server: Server) -> None:
    kinds = "kettle lamp mug clock rug vase stool towel basket candle".split()
    colours = "red blue green white black grey pink teal amber ivory".split()
    products = (f"({n}, '{colours[n // 10]} {kinds[n % 10]}', {5 + n * 7 % 40}.50)" for n in range(PRODUCTS))
    orders = (f"({n}, {n * n % 997 % PRODUCTS}, {1 + n % 3})" for n in range(ORDERS))
    with server.connect() as owner:
        owner.script(
            "CREATE TABLE products (id int PRIMARY KEY, name varchar(40) NOT NULL, price decimal(8, 2) NOT NULL)",
            "CREATE TABLE orders (id int PRIMARY KEY, product_id int NOT NULL, quantity int NOT NULL)",
            "INSERT INTO products VALUES " + ", ".join(products),
            "INSERT INTO orders VALUES " + ", ".join(orders),
            "ANALYZE products, orders" if server.engine == "postgres" else "ANALYZE TABLE products, orders",
        )


class Application:
    """One connection by psycopg2 or PyMySQL, with autocommit on."""

    def __init__(self, target: Endpoint) -> None:
        self._connection: Any
        if target.engine == "postgres":
            self._connection = psycopg2.connect(target.url())
            self._connection.autocommit = True
        else:
            self._connection = pymysql.connect(host="127.0.0.1", port=target.port, user="app", password=PASSWORD,
                                               database="shop", autocommit=True)

    def read(self, sql: str) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def close(self) -> None:
        self._connection.close()
