# A job, then a sweep, then a job:  fairturn submit examples/chain.yaml --quota QUOTA --wait
name: prepare
entrypoint: python count_words.py
runtime_env: {working_dir: demo}
resources: {cpu: 1}
---
name: translate
after: [prepare]
entrypoint: echo {{language}} says {{greeting}}
resources: {cpu: 1}
sweep:
  rows:
    - {language: English, greeting: how's it going?}
    - {language: French, greeting: ça va ?}
---
name: report
after: [translate]
entrypoint: echo done
resources: {cpu: 1}
