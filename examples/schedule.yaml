# At 02:30 on working days:  fairturn schedule add examples/schedule.yaml --quota QUOTA
schedule:
  cron: "30 2 * * 1-5"
  time_zone: Europe/Berlin
  overlap: skip
name: nightly-primes
entrypoint: python find_primes.py
runtime_env: {working_dir: demo}
resources: {cpu: 1}
time_limit: 1h
