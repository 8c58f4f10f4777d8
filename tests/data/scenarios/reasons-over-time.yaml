about: Reservations, budgets and dependencies each say so, with numbers.
tree:
  name: root
  max: {gpu: 8}
  children: [{name: team}, {name: spender, budget: {cpu: 1, per: week}}]
settings: {reserve_after: 0}
jobs:
  - {name: running, quota: team, resources: {gpu: 6}, time_limit: 3h, runs: 3h}
  - {name: big, quota: team, resources: {gpu: 8}, at: 1, runs: 100}
  - {name: behind, quota: team, resources: {gpu: 2}, at: 2, runs: 100}
  - {name: child, quota: team, after: [big], runs: 100}
  - {name: spend, quota: spender, resources: {cpu: 3}, runs: 30m}
  - {name: broke, quota: spender, resources: {cpu: 1}, at: 40m, runs: 100}
until: 1h
expect:
  jobs:
    big: {reason: "used 6; room is being reserved for it, and the running jobs' time limits free enough within 2h"}
    behind: {reason: "waited long: request 2, unreserved 0; with a time limit under 2h, it could run meanwhile"}
    child: {reason: Waiting for big to succeed}
    broke: {reason: "Budget(cpu) is spent in quota root/spender: 1 hours a week, used 1.5 hours; it renews in 6d23h"}
