from fairturn.celery import PRUNE, app


@app.task(name=PRUNE)
def prune() -> None:
    pass
