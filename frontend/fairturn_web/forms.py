import io
import re
import secrets
import zipfile
from collections.abc import Iterable, Sequence
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from fairturn.domain.errors import Problem
from fairturn.domain.fields import MAX_INTEGER, read_data, read_documents
from fairturn.domain.jobfile import OVERRIDES, overridden, read_job
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.shorthand import spec_data
from fairturn.domain.specfile import MAX_REPLICAS, read_spec


def _text(placeholder: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(required=False, widget=forms.TextInput({"placeholder": placeholder}), **options)


class SubmitForm(forms.Form):
    """Amounts and durations stay text here, so that the spec's reader judges them as it does a file's."""

    key = forms.SlugField(max_length=40, widget=forms.HiddenInput, initial=lambda: secrets.token_hex(8))
    entrypoint = _text("python train.py", label="Command")
    code = forms.FileField(required=False, help_text="One script, or a .zip of a folder. The command runs beside it.")
    quota = forms.ChoiceField(required=False)
    name = _text(help_text="By default the script's name.")
    workers = forms.IntegerField(required=False, initial=0, min_value=0, max_value=MAX_REPLICAS)
    cpu = _text("1", label="CPUs", initial="1")
    memory = _text("such as 8Gi")
    gpu = _text("0", label="GPUs")
    priority = forms.IntegerField(
        required=False, min_value=-MAX_INTEGER, max_value=MAX_INTEGER, help_text="By default your role's."
    )
    time_limit = _text("such as 2h")
    retries = forms.IntegerField(required=False, min_value=0, max_value=MAX_INTEGER)
    after = _text("such as 12, 15", help_text="Ids of jobs that must succeed first.")
    manifest = forms.CharField(
        required=False,
        strip=False,
        label="RayJob manifest or job spec",
        help_text="It replaces the command and the size.",
        widget=forms.Textarea({"rows": 12, "spellcheck": "false"}),
    )

    def __init__(self, leaves: Sequence[str], *args: Any) -> None:
        super().__init__(*args)
        unchosen = [("", "Choose a quota")] if len(leaves) > 1 else []
        self.fields["quota"] = forms.ChoiceField(required=False, choices=unchosen + [(leaf, leaf) for leaf in leaves])
        for name, field in self.fields.items():
            field.widget.attrs["class"] = "form-select" if name == "quota" else "form-control"
        self.fields["code"].widget.attrs["hx-preserve"] = True  # the chosen file outlasts a check

    def clean_manifest(self) -> str:
        manifest: str = self.cleaned_data["manifest"]
        if manifest.strip() and self.cleaned_data.get("entrypoint"):
            raise forms.ValidationError("Give either a command or a manifest, not both.")
        return manifest if manifest.strip() else ""

    def spec(self, warnings: list[Problem]) -> JobSpec:
        values = self.cleaned_data
        if values["manifest"]:
            spec = read_job(read_documents(values["manifest"], warnings))
        else:
            data = spec_data(**{name: values[name] for name in ("entrypoint", "cpu", "memory", "gpu", "workers")})
            spec = read_spec(read_data(data, warnings))
        return overridden(spec, read_data({name: values[name] for name in OVERRIDES if values[name] != ""}))

    def archive(self) -> Iterable[bytes] | None:
        code: UploadedFile[bytes] | None = self.cleaned_data["code"]
        if code is None:
            return None
        if str(code.name).lower().endswith(".zip"):
            return code.chunks()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            member = zipfile.ZipInfo(str(code.name))
            member.external_attr = 0o100755 << 16
            archive.writestr(member, code.read())
        return [buffer.getvalue()]

    def show(self, problem: Problem) -> None:
        """Beside the field that it is about, if there is one."""
        name = re.split(r"[.\]]", problem.field or "")[-1]
        if problem.line:
            self.add_error("manifest", str(problem))
        else:
            self.add_error(name if name in self.fields else None, problem.message[0].upper() + problem.message[1:])
