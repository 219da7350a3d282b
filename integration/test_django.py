"""A Django application with default settings, migrated and run through Cistern."""

import django
import pytest
from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import IntegrityError, connection, connections, transaction
from django.db.models import Count, F, Sum

from harness import PASSWORD, eventually

settings.configure(USE_TZ=True, DEFAULT_AUTO_FIELD="django.db.models.AutoField",
                   INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django_shop"])
django.setup()
Author, Book = apps.get_model("django_shop.Author"), apps.get_model("django_shop.Book")


def migrate(*target):
    call_command("migrate", *target, verbosity=0)


@pytest.fixture
def cistern(start_cistern):
    return start_cistern()


@pytest.fixture(autouse=True)
def shop(engine, cistern, make_database):
    connection.close()
    del connections["default"]
    connections.databases["default"] |= {  # Django 4 fills in the other settings only once.
        "ENGINE": "django.db.backends." + {"postgres": "postgresql", "mysql": "mysql"}[engine],
        "NAME": make_database(), "USER": "app", "PASSWORD": PASSWORD, "HOST": "127.0.0.1", "PORT": cistern.port,
    }
    migrate("django_shop")
    for name, titles in {"Austen": ["Emma", "Persuasion"], "Eliot": ["Middlemarch"]}.items():
        author = Author.objects.create(name=name)
        Book.objects.bulk_create(Book(author=author, title=title) for title in titles)
    yield
    connection.close()


@pytest.fixture
def settles_on(server):
    """Checks that a view always gives `expected`, and comes to hit. Each request has a new connection, as in Django."""
    def check(view, expected, fragment="django_shop_"):
        def request():
            connection.close()
            assert view() == expected

        server.until_hit(request, fragment)

    return check


def catalogue():
    return [(book.author.name, book.title, book.stock) for book in Book.objects.select_related().order_by("title")]


def stock():
    return Book.objects.get(title="Emma").stock


def test_everyday_queries_hit(settles_on):
    settles_on(catalogue, [("Austen", "Emma", 5), ("Eliot", "Middlemarch", 5), ("Austen", "Persuasion", 5)])
    settles_on(lambda: Book.objects.get(pk=3).title, "Middlemarch")
    settles_on(lambda: Book.objects.filter(title__icontains="MAR").exists(), True)
    settles_on(lambda: Book.objects.aggregate(total=Sum("stock")), {"total": 15})
    settles_on(lambda: dict(Author.objects.annotate(n=Count("books")).values_list("name", "n")),
               {"Austen": 2, "Eliot": 1})
    settles_on(lambda: [len(author.books.all()) for author in Author.objects.prefetch_related("books").order_by("pk")],
               [2, 1])


def test_reads_follow_writes_and_transactions(settles_on):
    settles_on(transaction.atomic(stock), 5)
    Book.objects.update(stock=F("stock") - 1)
    settles_on(stock, 4)

    with transaction.atomic():
        book = Book.objects.select_for_update().get(title="Emma")
        book.stock = 3
        book.save()
        with pytest.raises(IntegrityError), transaction.atomic():
            Book.objects.update(stock=0)
            assert stock() == 0
            Author.objects.create(name="Eliot")
        assert stock() == 3
    settles_on(stock, 3)

    settles_on(Book.objects.count, 3)
    Author.objects.get(name="Austen").delete()
    settles_on(catalogue, [("Eliot", "Middlemarch", 4)])


def test_reads_follow_migrations(settles_on):
    Book.objects.update(stock=1)
    settles_on(stock, 1)
    migrate("django_shop", "0001")
    migrate()
    settles_on(stock, 5)

    users = get_user_model().objects
    settles_on(users.count, 0, "auth_user")
    joined = users.create_user("ada").date_joined
    settles_on(lambda: users.get(username="ada").date_joined, joined, "auth_user")


class TestPooled:
    @pytest.fixture
    def cistern(self, start_pool):
        return start_pool(flags=["--pool-reserve", "0"])

    @pytest.mark.only("postgres")
    def test_a_server_side_cursor_pins_until_it_is_read(self, cistern):
        admin = cistern.admin()
        books = Book.objects.order_by("title").iterator(chunk_size=1)
        assert next(books).title == "Emma"
        assert admin.rows("SELECT pinned FROM connections") == [("held_cursor",)]
        assert [book.title for book in books] == ["Middlemarch", "Persuasion"]
        eventually(lambda: admin.rows("SELECT pinned FROM connections") == [(None,)], "the pin to end")
