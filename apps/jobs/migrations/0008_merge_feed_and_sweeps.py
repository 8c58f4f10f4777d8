from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_job_sweep"), ("jobs", "0007_earlier_events")]
