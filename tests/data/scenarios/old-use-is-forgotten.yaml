about: Much use long ago counts for less than a little just now.
tree: {name: root, max: {gpu: 1}, children: [{name: then}, {name: now}]}
settings: {half_life: 100}
jobs:
  - {name: long-ago, quota: then, resources: {gpu: 1}, runs: 1000}
  - {name: lately, quota: now, resources: {gpu: 1}, at: 2000, runs: 50}
  - {name: second, quota: now, resources: {gpu: 1}, at: 2001, runs: 10}
  - {name: first, quota: then, resources: {gpu: 1}, at: 2002, runs: 10}
expect: {jobs: {first: {starts: [2050]}}}
