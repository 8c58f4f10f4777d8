# Save as .github/workflows/train.yml. It needs the repository secret FAIRTURN_TOKEN, and the variables FAIRTURN_URL
# and FAIRTURN_SOURCE: your copy of Fairturn, as git+https://HOST/fairturn.git@COMMIT, a wheel's address or a checkout.
name: train
on: push

permissions:
  contents: read

concurrency: # a newer push cancels this run, and so its job
  group: train-${{ github.ref }}
  cancel-in-progress: true

jobs:
  train:
    runs-on: ubuntu-latest
    env:
      FAIRTURN_URL: ${{ vars.FAIRTURN_URL }}
      FAIRTURN_SOURCE: ${{ vars.FAIRTURN_SOURCE }}
      FAIRTURN_PATIENCE: "300" # seconds for which the server may be away, even at the first request
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install "$FAIRTURN_SOURCE"
      - name: Train
        env:
          FAIRTURN_TOKEN: ${{ secrets.FAIRTURN_TOKEN }}
        # A cancel signals only the step's shell, which would not pass it on. With exec, fairturn takes its place.
        run: exec fairturn submit --working-dir . --time-limit 2h --wait -- python train.py
