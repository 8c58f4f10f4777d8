# Every web process reports the whole site, so each rule takes the `max` or `min` over instances, never their sum.
groups:
  - name: fairturn
    rules:
      - alert: FairturnDown
        expr: absent(fairturn_pass_age_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Fairturn web process gives metrics.
          description: Check the web processes, their database, and the scraper's token.
      - alert: FairturnSchedulerStalled
        expr: min(fairturn_pass_age_seconds) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler pass is finishing, so no job starts.
          description: Run `fairturn doctor`, and read the logs of beat and of the scheduler's worker.
      - alert: FairturnViewStale
        expr: min(fairturn_watcher_lag_seconds) > 15
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Fairturn cannot see the cluster, so it admits, preempts and recycles nothing.
          description: Run `fairturn doctor`, and read the watcher's log.
      - alert: FairturnPassesSlow
        expr: histogram_quantile(0.9, max by (le) (rate(fairturn_pass_duration_seconds_bucket[10m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One scheduler pass in ten takes over 2.5 s. Past 10 s, a pass can lose its lease.
      - alert: FairturnJobsStuck
        expr: max(fairturn_jobs_stuck) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs are stuck in stopping, and still hold their quota."
          description: If a job's node is dead, run `fairturn force-release JOB`.
      - alert: FairturnRecyclingOften
        expr: max by (quota) (increase(fairturn_recycles_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Attempts in {{ $labels.quota }} keep getting stuck or lost.
      - alert: FairturnLongWait
        expr: >-
          max by (quota) (fairturn_queue_oldest_wait_seconds) > 3 * 86400
          unless max by (quota) (fairturn_queue_paused) == 1
        labels: {severity: info}
        annotations:
          summary: A job in {{ $labels.quota }} was submitted over three days ago, and is queued.
      - alert: FairturnBudgetNearlySpent
        expr: max by (quota, resource) (fairturn_quota_budget_spent_ratio) > 0.9
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.quota }} has spent {{ $value | humanizePercentage }} of its {{ $labels.resource }} budget."
