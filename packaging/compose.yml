# A database, Redis and two instances. From this folder: docker compose up --build
# Then: psql postgres://app:secret@127.0.0.1:6432/shop, and the dashboard at http://127.0.0.1:8080 as admin, "secret".
name: cistern

x-cistern: &cistern
  build: ..
  read_only: true
  cap_drop: [ALL]
  mem_limit: 256m
  stop_grace_period: 30s
  environment:
    CISTERN_BACKEND: postgres://monitor:secret@database/shop
    CISTERN_LISTEN: 0.0.0.0:6432
    CISTERN_HTTP: 0.0.0.0:8080
    CISTERN_RULES: /rules/everything.toml
    CISTERN_REDIS: redis://redis
    CISTERN_ADMIN_PASSWORD: secret
  volumes: ["../rules/examples:/rules:ro"]

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: secret
    configs:
      - {source: accounts, target: /docker-entrypoint-initdb.d/accounts.sql}
  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-lru]
  first:
    <<: *cistern
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:8080:8080"]
  second:
    <<: *cistern
    ports: ["127.0.0.1:6433:6432", "127.0.0.1:8081:8080"]

configs:
  accounts:
    content: |
      CREATE USER app PASSWORD 'secret';
      CREATE USER monitor PASSWORD 'secret' IN ROLE pg_monitor;
      CREATE DATABASE shop OWNER app;
