"""Whole applications: what each sends to its database, direct and through Cistern, and what that costs."""

# The module of each is NAME_load, which is imported only once its packages are installed.
ENGINES = {"wordpress": "mysql", "mediawiki": "mysql", "sqlalchemy": "mysql",
           "redmine": "postgres", "rest": "postgres", "django": "postgres"}
