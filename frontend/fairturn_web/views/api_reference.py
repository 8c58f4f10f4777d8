"""The REST API's reference, drawn from its schema. Like the schema, it needs no login."""

import json
import re
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe

from fairturn.api import schema as openapi
from fairturn.api.problems import PREFIX

Json = dict[str, Any]

_RULES = {"minimum": "At least", "maximum": "At most", "maxLength": "Longest:", "default": "By default"}


@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "fairturn/api_reference.html", {"routes": _routes()})


@cache
def _routes() -> SafeString:
    document = openapi.document()
    components = document["components"]
    operations = [
        _operation(path, method, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    operations.sort(key=lambda each: not each["route"].startswith(each["tags"][0].lower()))  # jobs/ before events/
    context = {
        "tags": [
            tag | {"operations": [each for each in operations if tag["name"] in each["tags"]]}
            for tag in document["tags"]
        ],
        "refusals": components["responses"],
        "objects": [
            {"name": name, "about": _prose(shape.get("description", "")), "rows": _fields(shape)}
            for name, shape in components["schemas"].items()
        ],
    }
    return render_to_string("fairturn/api_routes.html", context)


def _operation(path: str, method: str, operation: Json) -> Json:
    responses = operation["responses"]
    return {
        "id": operation["operationId"],
        "tags": operation["tags"],
        "method": method.upper(),
        "route": path.removeprefix(PREFIX),
        "about": _prose(operation["description"]),
        "action": operation.get("x-token-action"),
        "rows": [
            _row(each["name"], each["schema"], each.get("description", ""), each.get("required", False), each["in"])
            for each in operation.get("parameters", ())
        ],
        "body": _content(operation.get("requestBody", {})),
        "answers": [
            (status, each["description"], _content(each), list(each.get("headers", ())))
            for status, each in sorted(responses.items())
            if "$ref" not in each
        ],
        "refusals": [status for status, each in responses.items() if "$ref" in each],
    }


def _content(message: Json) -> SafeString:
    media_types: dict[str, list[str]] = {}
    for media_type, each in message.get("content", {}).items():
        media_types.setdefault(_kind(each["schema"]), []).append(media_type)
    return format_html_join("; or ", "{}, as {}", ((kind, " or ".join(each)) for kind, each in media_types.items()))


def _fields(shape: Json) -> list[Json]:
    return [
        _row(name, field, field.get("description", ""), name in shape.get("required", ()))
        for name, field in shape.get("properties", {}).items()
    ]


def _row(name: str, shape: Json, about: str, is_required: bool, place: str = "") -> Json:
    rules = [f"{words} {json.dumps(shape[rule])}." for rule, words in _RULES.items() if rule in shape]
    notes = [place] * (place in ("path", "header")) + ["required"] * is_required
    return {"name": name, "kind": _kind(shape), "about": _prose(" ".join([about, *rules])), "notes": notes}


def _kind(shape: Json) -> SafeString:
    """Its type in words, with links to objects."""
    if "$ref" in shape:
        return format_html('<a href="#object-{0}">{0}</a>', shape["$ref"].rpartition("/")[2])
    if choices := shape.get("anyOf") or shape.get("oneOf") or shape.get("allOf"):
        return format_html_join(" or ", "{}", ([_kind(each)] for each in choices))
    if "enum" in shape:
        return format_html_join(" ", "<code>{}</code>", (["null" if each is None else each] for each in shape["enum"]))
    kinds = shape.get("type", "anything")
    if isinstance(kinds, list):
        return _kind({"anyOf": [shape | {"type": each} for each in kinds]})
    if kinds == "array":
        return format_html("list of {}", _kind(shape.get("items", {})))
    if kinds == "object" and isinstance(values := shape.get("additionalProperties"), dict) and values:
        return format_html("map to {}", _kind(values))
    return escape(shape.get("format", kinds) if kinds == "string" else kinds)


def _prose(text: str) -> SafeString:
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))
