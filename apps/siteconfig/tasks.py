from apps.siteconfig import provisioning, sign_on
from fairturn.celery import PROVISION, app


@app.task(name=PROVISION)
def provision() -> None:
    sign_on.drop_lapsed_rights()
    provisioning.provision()
