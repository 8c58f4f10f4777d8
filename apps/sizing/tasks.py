from apps.sizing import sampling
from fairturn.celery import SAMPLE, app


@app.task(name=SAMPLE)
def sample() -> None:
    sampling.sample_all()
