# Save as .gitlab-ci.yml. It needs the CI/CD variables FAIRTURN_TOKEN (masked), FAIRTURN_URL and FAIRTURN_SOURCE: your
# copy of Fairturn, as git+https://HOST/fairturn.git@COMMIT, a wheel's address or a checkout.
train:
  image: python:3.11
  interruptible: true # a newer push cancels this pipeline, and so its job
  timeout: 6h # the wait in the queue counts too
  variables:
    FAIRTURN_PATIENCE: "300" # seconds for which the server may be away, even at the first request
  script:
    - pip install "$FAIRTURN_SOURCE"
    - fairturn submit --working-dir . --time-limit 2h --id-file .fairturn-job --wait -- python train.py
  after_script:
    # Not every runner gets SIGTERM to the script. If this one did, the job has ended, and the cancel is refused.
    - if [ "$CI_JOB_STATUS" != success ] && [ -s .fairturn-job ]; then fairturn cancel "$(cat .fairturn-job)" || true; fi
