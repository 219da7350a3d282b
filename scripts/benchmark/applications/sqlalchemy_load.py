"""A shop on SQLAlchemy and PyMySQL. By their defaults, a request is a transaction on a pooled connection."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy import orm

from harness import Endpoint, Server

from .application import Application, Request
from .dice import Dice

CUSTOMERS, SHELVES, ITEMS = 100, 10, 300

Base: Any = orm.declarative_base()


class Record(Base):
    __abstract__ = True
    __tablename__ = orm.declared_attr(lambda model: model.__name__.lower())
    id = sql.Column(sql.Integer, primary_key=True)


class Shelf(Record):
    label = sql.Column(sql.String(30))


class Customer(Record):
    nickname = sql.Column(sql.String(30), unique=True)
    points = sql.Column(sql.Integer, default=0)


class Item(Record):
    shelf_id = sql.Column(sql.ForeignKey("shelf.id"))
    shelf = orm.relationship(Shelf)
    code = sql.Column(sql.String(30), unique=True)
    title = sql.Column(sql.String(120))
    in_stock = sql.Column(sql.Integer, default=10_000)
    opinions = orm.relationship("Opinion", order_by="Opinion.id")


class Opinion(Record):
    item_id = sql.Column(sql.ForeignKey("item.id"))
    customer_id = sql.Column(sql.ForeignKey("customer.id"))
    customer = orm.relationship(Customer)
    text = sql.Column(sql.Text)


class Sale(Record):
    item_id = sql.Column(sql.ForeignKey("item.id"))
    customer_id = sql.Column(sql.ForeignKey("customer.id"))


class Views:
    """Made anew for each request."""

    def __init__(self, session: orm.Session, dice: Dice) -> None:
        self.session, self.dice = session, dice

    def item(self) -> object:
        return self._describe(self._some_item())

    def shelf(self) -> object:
        return self._titles(sql.select(Item).where(Item.shelf_id == self.dice.popular(SHELVES)).limit(20))

    def search(self) -> object:
        return self._titles(sql.select(Item).where(Item.title.contains(self.dice.search_term())))

    def account(self) -> object:
        customer = self._some_customer()
        sales = sql.select(sql.func.count(Sale.id)).where(Sale.customer_id == customer.id)
        return customer.points, self.session.scalar(sales)

    def give_opinion(self) -> object:
        customer, item = self._some_customer(), self._some_item()
        return self._save(Opinion(item_id=item.id, customer=customer, text=self.dice.text(30)), item)

    def buy(self) -> object:
        customer, item = self._some_customer(), self._some_item()
        customer.points, item.in_stock = customer.points + 1, Item.in_stock - 1
        return self._save(Sale(item_id=item.id, customer_id=customer.id), item)

    def _some_item(self) -> Item:
        item: Item = self.session.scalars(sql.select(Item).filter_by(code=f"item-{self.dice.popular(ITEMS)}")).one()
        return item

    def _some_customer(self) -> Customer:
        customer: Customer = self.session.get(Customer, self.dice.popular(CUSTOMERS))
        return customer

    def _titles(self, query: sql.sql.Select) -> list[str]:
        return [item.title for item in self.session.scalars(query.order_by(Item.id))]

    def _describe(self, item: Item) -> object:
        opinions = [f"{opinion.customer.nickname}: {opinion.text}" for opinion in item.opinions]
        return item.title, item.in_stock, item.shelf.label, opinions

    def _save(self, record: Record, item: Item) -> object:
        self.session.add(record)
        self.session.commit()
        return self._describe(item)


@contextmanager
def sessions(database: Endpoint) -> Iterator[orm.sessionmaker]:
    engine = sql.create_engine(database.url().replace("mysql:", "mysql+pymysql:", 1))
    try:
        yield orm.sessionmaker(engine)
    finally:
        engine.dispose()


class Load(Application):
    TITLE = "SQLAlchemy shop"
    REQUESTS = 1000

    def seed(self, server: Server) -> None:
        dice = Dice()
        shelves = [Shelf(id=1 + number, label=dice.text(1)) for number in range(SHELVES)]
        customers = [Customer(id=1 + number, nickname=f"customer-{number}") for number in range(CUSTOMERS)]
        items = [Item(code=f"item-{1 + number}", title=dice.text(4), shelf=dice.choice(shelves), opinions=[
            Opinion(customer=dice.choice(customers), text=dice.text(30)) for _ in range(dice.randint(0, 5))
        ]) for number in range(ITEMS)]
        with sessions(server) as new_session, new_session.begin() as session:
            Base.metadata.create_all(session.connection())
            session.add_all([*shelves, *customers, *items])

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        def page(view: Callable[[Views], object]) -> Callable[[], str]:
            def respond() -> str:
                with new_session() as session:
                    navigation = [shelf.label for shelf in session.scalars(sql.select(Shelf).order_by(Shelf.id))]
                    return f"{navigation}\n{view(Views(session, dice))}"

            return respond

        with sessions(database) as new_session:
            yield [Request(60, page(Views.item)), Request(22, page(Views.shelf)), Request(8, page(Views.account)),
                   Request(6, page(Views.search)), Request(2, page(Views.give_opinion)), Request(2, page(Views.buy))]
