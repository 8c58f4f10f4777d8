from fairturn.celery import SAMPLE, app


@app.task(name=SAMPLE)
def sample() -> None:
    pass
