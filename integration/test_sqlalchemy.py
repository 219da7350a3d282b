"""A SQLAlchemy application, migrated by Alembic and run through Cistern."""

from contextlib import contextmanager

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import Column, ForeignKey, Integer, String, create_engine, func, select
from sqlalchemy.orm import Session, declarative_base, relationship, selectinload

from harness import CACHE_EVERYTHING

Base = declarative_base()


class Team(Base):
    __tablename__ = "league_team"
    id = Column(Integer, primary_key=True)
    name = Column(String(40))
    players = relationship("Player", cascade="all, delete-orphan", order_by="Player.name")


class Player(Base):
    __tablename__ = "league_player"
    id = Column(Integer, primary_key=True)
    team_id = Column(ForeignKey("league_team.id"))
    name = Column(String(40))
    goals = Column(Integer)


@contextmanager
def migration(database):
    with database.begin() as connection:
        yield Operations(MigrationContext.configure(connection))


@pytest.fixture
def open_league(start_cistern, make_database):
    opened = []

    def open_with(rules=CACHE_EVERYTHING, **options):
        url = start_cistern(rules).url(database=make_database()).replace("postgres:", "postgresql:")
        database = create_engine(url, **options)
        opened.append(database)
        Base.metadata.create_all(database)
        with Session(database) as session, session.begin():
            session.add(Team(name="Reds", players=[Player(name="Ann", goals=3), Player(name="Bea", goals=4)]))
        return database

    yield open_with
    for database in opened:
        database.dispose()


def standings(database):
    with Session(database) as session:
        team = session.get(Team, 1, options=[selectinload(Team.players)])
        total = session.scalar(select(func.sum(Player.goals)).where(Player.team_id == team.id))
        return [player.name for player in team.players], total


def play_a_season(database, check):
    """Calls `check` with the standings to expect after each kind of change."""
    check((["Ann", "Bea"], 7))
    with Session(database) as session, session.begin():
        team = session.get(Team, 1)
        team.players.append(Player(name="Cy", goals=1))
    check((["Ann", "Bea", "Cy"], 8))

    with Session(database) as session:
        session.delete(session.get(Player, 1))
        assert session.scalar(select(func.sum(Player.goals)).where(Player.team_id == 1)) == 5
        session.rollback()
    check((["Ann", "Bea", "Cy"], 8))

    with migration(database) as operations:
        operations.drop_column("league_player", "goals")
        operations.add_column("league_player", Column("goals", Integer, server_default="2"))
    check((["Ann", "Bea", "Cy"], 6))


@pytest.mark.parametrize("engine, rules, options", [
    pytest.param("postgres", CACHE_EVERYTHING, {}, id="postgres-defaults"),
    pytest.param("mysql", CACHE_EVERYTHING, {}, id="mysql-defaults"),
    pytest.param("mysql", CACHE_EVERYTHING, {"isolation_level": "READ COMMITTED"}, id="mysql-read-committed"),
    pytest.param("mysql", CACHE_EVERYTHING + "allow_repeatable_read = true\n", {}, id="mysql-allow-repeatable-read"),
])
def test_reads_hit_and_follow_changes(server, open_league, rules, options):
    database = open_league(rules, **options)

    def check(expected):
        def request():
            assert standings(database) == expected

        server.until_hit(request, "FROM league_")

    play_a_season(database, check)
