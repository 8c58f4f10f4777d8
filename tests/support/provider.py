"""oidc-provider-mock on loopback, made to insist on PKCE, which it ignores by itself."""

import base64
import hashlib
import logging
import threading
import warnings
from contextlib import contextmanager
from operator import attrgetter

from fairturn import loopback


class Provider:
    def __init__(self):
        import flask
        from werkzeug.serving import make_server

        with warnings.catch_warnings(record=True):  # it imports a part of Authlib that insists on its deprecation
            import oidc_provider_mock

        _fit_the_mock_to_authlib()
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        app, challenges = oidc_provider_mock.app(require_nonce=True), set()

        @app.before_request
        def check_pkce():
            if flask.request.args.get("code_challenge_method") == "S256":
                challenges.add(flask.request.args["code_challenge"])
            digest = hashlib.sha256(flask.request.form.get("code_verifier", "").encode()).digest()
            if "code" in flask.request.form and base64.urlsafe_b64encode(digest).decode().strip("=") not in challenges:
                return {"error": "invalid_grant"}, 400

        self.server = make_server(loopback.HOST, 0, app)
        self.url = f"http://{loopback.HOST}:{self.server.server_port}"
        self.browser = app.test_client()
        self.variables = {
            "FAIRTURN_OIDC_ISSUER": self.url,
            "FAIRTURN_OIDC_CLIENT_ID": "fairturn",
            "FAIRTURN_OIDC_CLIENT_SECRET": "only for tests",
            "FAIRTURN_OIDC_NAME": "the company login",
            "FAIRTURN_OIDC_ADMIN_GROUP": "operators",
        }

    def know(self, subject, **claims):
        assert self.browser.put(f"/users/{subject}", json=claims).status_code == 204


def _fit_the_mock_to_authlib():
    """Its last release for Python 3.11 was written for server hooks that Authlib 1.10 has renamed."""
    from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
    from oidc_provider_mock._app import OpenIDCode

    if "get_client_claims" in vars(OpenIDCode):
        return
    for name in ("redirect_uri", "data"):
        setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")))
    OpenIDCode.get_client_claims = lambda self, client: {"iss": self.get_jwt_config(None)["iss"]}
    OpenIDCode.resolve_client_private_key = lambda self, client: self.get_jwt_config(None)["key"]


@contextmanager
def identity_provider():
    provider = Provider()
    thread = threading.Thread(target=provider.server.serve_forever, args=[0.2])
    thread.start()
    try:
        yield provider
    finally:
        provider.server.shutdown()
        thread.join()
