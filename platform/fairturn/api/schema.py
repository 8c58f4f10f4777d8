"""The OpenAPI document, which each process makes once."""

import json
import threading
from functools import cache
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

_making = threading.Lock()  # the generator keeps its state on objects that threads would share


def document() -> dict[str, Any]:
    return dict(json.loads(_text()))


@cache
def _text() -> str:
    from drf_spectacular.generators import SchemaGenerator

    with _making:
        return json.dumps(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


class Schema(APIView):
    authentication_classes = permission_classes = throttle_classes = ()

    @extend_schema(responses={200: OpenApiTypes.OBJECT})
    def get(self, request: Request) -> HttpResponse:
        """This API, in OpenAPI 3.1."""
        return HttpResponse(_text(), content_type="application/json")
