about: Not even in a Block queue, nor by a reservation. A member's own limit replaces the department's.
tree: {name: root, max: {gpu: 9}, children: [{name: team, per_user: {gpu: 2}}]}
queues: {team: {policy: Block}}
departments:
  - {name: d, quota: team, roles: [{name: r}], members: [{user: lead, role: r, max: {gpu: 6}}]}
settings: {reserve_after: 0}
jobs:
  - {name: first, quota: team, user: u1, resources: {gpu: 1}, runs: 100}
  - {name: second, quota: team, user: u1, resources: {gpu: 2}, runs: 100}
  - {name: third, quota: team, user: u1, resources: {gpu: 1}, runs: 100}
  - {name: leads, quota: team, user: lead, resources: {gpu: 6}, at: 1, runs: 100}
  - {name: other, quota: team, user: u2, resources: {gpu: 2}, at: 2, runs: 100}
until: 50
expect:
  jobs:
    second: {reason: "Insufficient quota(nvidia.com/gpu) for user u1 in quota root/team: request 2, max 2, used 1"}
    third: {starts: []}
    leads: {starts: [1]}
    other: {starts: [2]}
