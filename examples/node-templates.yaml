# A site whose pools are described by constraints. First: fairturn catalogue import examples/instance-catalogue.csv
tree: {name: root, children: [{name: default, namespaces: [default]}]}
pools:
  - name: cpu
    max_nodes: 20
    template: {arch: amd64, exclude_families: [t*], min: {cpu: 4}, max: {cpu: 32, memory: 64Gi}}
  - name: a10g   # spot; a10g-on-demand is added as its fallback
    max_nodes: 8
    template:
      gpu_model: A10G
      capacity: spot-with-fallback
      taints: [{key: nvidia.com/gpu}]
  - name: a100
    max_nodes: 2
    template:
      gpu_maker: nvidia
      gpu_model: A100
      labels: {network: fast}
      taints: [{key: nvidia.com/gpu}]
      node_class: gpu
      idle_after: 2m
