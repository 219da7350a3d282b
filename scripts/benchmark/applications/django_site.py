"""A program that serves the tests' Django bookshop, with sessions and logins. Connections are as by default.

Arguments: the database's port, and the port to serve on or the word `seed`.
"""

import sys
from wsgiref.simple_server import make_server

from django.apps import apps
from django.conf import settings
from django.contrib import auth
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import transaction
from django.db.models import Count, F, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

from harness import PASSWORD

from .dice import Dice
from .django_load import AUTHORS, BOOKS, MEMBERS
from .web import HOST


def table(name: str) -> QuerySet:
    return apps.get_model("django_shop", name).objects.order_by("pk")


def page(request: HttpRequest, **content: object) -> HttpResponse:
    """Every page names its visitor and has a menu."""
    menu = [author.name for author in table("Author")[:10]]
    return JsonResponse({"visitor": request.user.get_username(), "menu": menu, **content})


def book(request: HttpRequest, number: int) -> HttpResponse:
    shown = table("Book").get(pk=number)
    others = [other.title for other in shown.author.books.exclude(pk=number).order_by("pk")[:5]]
    return page(request, title=shown.title, stock=shown.stock, author=shown.author.name, others=others)


def listing(request: HttpRequest, number: int) -> HttpResponse:
    books = table("Book").filter(stock__gt=0).select_related("author")
    shown = [(each.title, each.author.name, each.stock) for each in books[20 * (number - 1):20 * number]]
    return page(request, total=books.count(), books=shown)


def authors(request: HttpRequest) -> HttpResponse:
    return page(request, authors=list(table("Author").annotate(written=Count("books")).values_list("name", "written")))


def search(request: HttpRequest, word: str) -> HttpResponse:
    return page(request, found=[each.title for each in table("Book").filter(title__icontains=word)])


def buy(request: HttpRequest, number: int) -> HttpResponse:
    with transaction.atomic():
        bought = table("Book").select_for_update().get(pk=number)
        bought.stock = F("stock") - 1
        bought.save(update_fields=["stock"])
    return book(request, number)


def publish(request: HttpRequest, number: int) -> HttpResponse:
    return book(request, table("Book").create(author_id=number, title=request.POST["title"], stock=10_000).pk)


def log_in(request: HttpRequest, number: int) -> HttpResponse:
    auth.login(request, auth.get_user_model().objects.get(pk=number))
    return page(request)


urlpatterns = [path("authors", authors), path("search/<word>", search),
               *(path(f"{view.__name__}/<int:number>", view) for view in (book, listing, buy, publish, log_in))]


def seed() -> None:
    dice = Dice()
    call_command("migrate", verbosity=0)
    for number in range(MEMBERS):
        auth.get_user_model().objects.create_user(f"member{number}")
    writers = [table("Author").create(name=f"{dice.text(2)} {number}") for number in range(AUTHORS)]
    for _ in range(BOOKS):
        table("Book").create(author=dice.choice(writers), title=dice.text(4), stock=10_000)


def main(database_port: str, port: str) -> None:
    settings.configure(
        ROOT_URLCONF=__name__, SECRET_KEY=PASSWORD, ALLOWED_HOSTS=[HOST], USE_TZ=True, TIME_ZONE="UTC",
        DEFAULT_AUTO_FIELD="django.db.models.AutoField", DEBUG_PROPAGATE_EXCEPTIONS=True,
        INSTALLED_APPS=[*(f"django.contrib.{name}" for name in ("contenttypes", "auth", "sessions")), "django_shop"],
        MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware",
                    "django.contrib.auth.middleware.AuthenticationMiddleware"],
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1", "PORT": database_port,
                               "NAME": "shop", "USER": "app", "PASSWORD": PASSWORD}})
    handler = get_wsgi_application()
    if port == "seed":
        seed()
    else:
        make_server("127.0.0.1", int(port), handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
