# Six jobs, two at a time:  fairturn submit examples/sweep.yaml --quota QUOTA --wait
name: fit-{{rate}}-{{seed}}
entrypoint: echo training with rate {{rate}} and seed $seed
resources: {cpu: 1}
time_limit: 10m
sweep:
  max_running: 2
  grid:
    rate: [0.1, 0.01]
    seed: {from: 1, to: 3}
