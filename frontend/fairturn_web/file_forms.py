"""Forms around a file that holds a sweep or a chain, to submit now or by the clock."""

import secrets
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib.auth.models import User

from apps.jobs import uploads
from apps.jobs.models import Upload
from fairturn.domain.errors import InvalidInput, Problem
from fairturn.domain.fields import Field, read_data
from fairturn.domain.timing import Overlap
from fairturn_web.forms import as_archive

OVERLAPS = {
    Overlap.SKIP.value: "Skip this time",
    Overlap.QUEUE.value: "Run once it has ended",
    Overlap.ALLOW.value: "Run beside it",
    Overlap.REPLACE.value: "Cancel it, and run",
}


class FileForm(forms.Form):
    file = forms.CharField(
        strip=False, widget=forms.Textarea({"rows": 14, "spellcheck": "false", "wrap": "off", "autocapitalize": "off"})
    )
    code = forms.FileField(required=False, help_text="One script, or a .zip of a folder. Each command runs beside it.")
    quota = forms.ChoiceField(required=False)

    def __init__(self, leaves: Sequence[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        as_written = [("", "As the file says")] * (len(leaves) != 1)
        self.fields["quota"] = forms.ChoiceField(required=False, choices=as_written + [(leaf, leaf) for leaf in leaves])
        styles: dict[type, str] = {forms.Select: "form-select", forms.CheckboxInput: "form-check-input"}
        for field in self.fields.values():
            field.widget.attrs["class"] = styles.get(type(field.widget), "form-control")
        self.fields["code"].widget.attrs["hx-preserve"] = True

    def stated(self, *names: str) -> Field:
        return read_data({name: self.cleaned_data[name] or None for name in names})

    def upload_to_come(self) -> Upload | None:
        """Stands for the code in a check, so that what is refused uploads nothing."""
        return Upload() if self.cleaned_data["code"] else None

    def store_code(self, actor: User) -> Upload | None:
        if (code := self.cleaned_data["code"]) is None:
            return None
        try:
            return uploads.store(actor=actor, chunks=as_archive(code))
        except InvalidInput as refusal:
            raise InvalidInput(refusal.problem.message, field="code") from None

    def show(self, problem: Problem) -> None:
        """Beside the field that it is about. All else is about the file."""
        if problem.field in self.fields and not problem.line:
            self.add_error(problem.field, problem.message[0].upper() + problem.message[1:])
        else:
            self.add_error("file", str(problem))


class GroupForm(FileForm):
    key = forms.SlugField(max_length=40, widget=forms.HiddenInput, initial=lambda: secrets.token_hex(8))


class ScheduleForm(FileForm):
    name = forms.CharField(required=False, help_text="By default its job's.")
    cron = forms.CharField(
        required=False,
        label="When",
        help_text="Minute, hour, day, month, weekday. 30 2 * * 1-5 is 02:30 on working days.",
        widget=forms.TextInput({"placeholder": "30 2 * * *", "spellcheck": "false"}),
    )
    time_zone = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "UTC", "list": "time-zones"}))
    overlap = forms.ChoiceField(choices=OVERLAPS.items(), label="If the last run has not ended")
    drops_code = forms.BooleanField(required=False, label="Run it without its uploaded code")
