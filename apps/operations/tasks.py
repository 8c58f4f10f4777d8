from apps.operations import retention
from fairturn.celery import PRUNE, app


@app.task(name=PRUNE)
def prune() -> None:
    retention.prune()
