# A site on Kubernetes: each leaf has a namespace, and the nodes are in pools.
tree:
  name: root
  children:
    - name: group-text
      max: {cpu: 200, gpu: 16, gpu@a100: 8}
      children:
        - {name: algorithm-text, namespaces: [algorithm-text], min: {cpu: 160, gpu: 8}}
        - {name: intern-text, namespaces: [intern-text]}
pools:
  - {name: cpu, selector: {pool: cpu}, price: 0.4}
  - name: a100
    selector: {pool: a100}
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    gpu_model: A100
    quotas: [algorithm-text]
    price: 30
  - name: t4-spot
    selector: {pool: t4-spot}
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    gpu_model: T4
    spot: true
    max_nodes: 4
    node: {cpu: 47, memory: 180Gi, gpu: 4}
    price: 1.5
departments:
  - name: text
    quota: group-text
    roles:
      - {name: algorithm-engineer, quotas: [algorithm-text], max_priority: 9, manager: true}
      - {name: intern, quotas: [intern-text]}
    members:
      - {user: text-engineer, role: algorithm-engineer}
      - {user: text-intern, role: intern}
    allow: {service_accounts: [trainer], capabilities: [IPC_LOCK], secrets: [text-*]}
    # checkpoints: text-checkpoints   # a volume claim, which must exist in both its namespaces
