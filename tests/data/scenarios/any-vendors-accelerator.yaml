about: Every maker's devices are packed, limited by pool and kept free of CPU work, as NVIDIA's are.
tree: {name: root, children: [{name: team, max: {google.com/tpu@tpu: 4}}]}
pools:
  - {name: amd, nodes: 2, node: {cpu: 8, amd.com/gpu: 4}, gpu_model: MI300X, price: 1}
  - {name: tpu, nodes: 2, node: {cpu: 8, google.com/tpu: 4}, price: 1}
  - {name: neuron, nodes: 1, node: {cpu: 8, aws.amazon.com/neuroncore: 2}, price: 1}
  - {name: cpu, nodes: 1, node: {cpu: 8}, price: 2}
jobs:
  - {name: cpu, quota: team, resources: {cpu: 8}, count: 2, runs: 100}
  - {name: small, quota: team, resources: {amd.com/gpu: 1}, gpu_models: [mi300x], count: 4, runs: 100}
  - {name: large, quota: team, resources: {amd.com/gpu: 4}, runs: 100}
  - {name: tpu, quota: team, resources: {google.com/tpu: 4}, count: 2, runs: 100}
  - {name: core, quota: team, resources: {aws.amazon.com/neuroncore: 1}, runs: 100}
expect:
  jobs:
    cpu-1: {starts: [100], pools: {head: cpu}}
    large: {starts: [0], pools: {head: amd}}
    tpu-1: {starts: [100]}
    core: {pools: {head: neuron}}
