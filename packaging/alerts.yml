groups:
  - name: cistern
    rules:
      - alert: CisternDatabaseDown
        expr: cistern_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database {{ $labels.backend }} does not answer.
      - alert: CisternNotCaching
        expr: (cistern_caching == 0) * ignoring(cause) group_right cistern_caching_stopped
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Every read of {{ $labels.backend }} goes to the database, because of {{ $labels.cause }}.
      - alert: CisternFeedUnavailable
        expr: cistern_feeds_unavailable > 0 and max_over_time(cistern_feed_lag_seconds[1d]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A change feed of {{ $labels.backend }} no longer runs, so the ttl bounds outside writes.
      - alert: CisternUnpredictedCommits
        expr: increase(cistern_unpredicted_commits_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A write to {{ $labels.backend }} reached a table that Cistern had not predicted; the log names it.
      - alert: CisternVerifyMismatch
        expr: increase(cistern_verify_mismatches_total[15m]) > 0
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: A cached answer differed from the database's; the console's table mismatches names its tables.
      - alert: CisternRedisDown
        expr: cistern_redis_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Redis does not answer, so reads go to the database.
      - alert: CisternFeedBehind
        expr: cistern_feed_lag_seconds > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The change feed of {{ $labels.backend }} is behind, so hits have stopped.
      - alert: CisternPoolExhausted
        expr: cistern_pool_waiting_clients > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients keep waiting for a connection to {{ $labels.backend }}.
      - alert: CisternRulesFileFaulty
        expr: cistern_rules_file_faulty == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rules file has a mistake, and the old rules are in force.
      - alert: CisternBackgroundQueriesFail
        expr: increase(cistern_jobs_failed_total[15m]) > 5
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Background queries fail; see the table dead_letters.
      - alert: CisternPinsRefused
        expr: increase(cistern_pins_refused_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Pinned results have filled --pin-memory.
