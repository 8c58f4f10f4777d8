from apps.schedules import firing
from fairturn.celery import FIRE_SCHEDULES, app


@app.task(name=FIRE_SCHEDULES)
def fire_schedules() -> None:
    firing.fire_due()
