from apps.siteconfig import provisioning
from fairturn.celery import PROVISION, app


@app.task(name=PROVISION)
def provision() -> None:
    provisioning.provision()
