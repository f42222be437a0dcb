"""A small OpenID provider on loopback that can be made to get things wrong, as a real one cannot."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet
from joserfc.jws import JWSRegistry

CLIENT, SECRET = "dibs lab", "s3cret: 100%+/"
_LAX = JWSRegistry(strict_check_header=False)


def new_key():
    return ECKey.generate_key("P-256", auto_kid=True)


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class StandIn:
    def __init__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.issuer = f"http://127.0.0.1:{self._server.server_port}"
        self.reset()
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.key, self.secret = new_key(), SECRET
        self.sign = lambda claims: jwt.encode(
            {"alg": "ES256", "kid": self.key.kid, "ver": "1"}, claims, self.key, registry=_LAX
        )
        self.configuration, self.userinfo = {}, {}  # Laid over what is right.
        self.instead = {}  # By path: a function that gives the status and the body.
        self.asked, self._codes = [], {}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def approve(self, authorization_url, **claims):
        """The query that a browser is sent back with. A claim of None is left out."""
        wish, code, now = dict(parse_qsl(urlsplit(authorization_url).query)), secrets.token_hex(8), int(time.time())
        usual = {"iss": self.issuer, "aud": CLIENT, "sub": "u1", "iat": now, "exp": now + 600, "nonce": wish["nonce"]}
        self._codes[code] = wish, {name: value for name, value in (usual | claims).items() if value is not None}
        return {"code": code, "state": wish["state"], "iss": self.issuer}

    def answer(self, path, authorization, form):
        self.asked.append(path)
        if path in self.instead:
            return self.instead[path]()
        if path == "/token":
            return self._tokens(authorization, form)
        if path == "/userinfo":
            return 200, {"sub": authorization.removeprefix("Bearer for-"), **self.userinfo}
        if path == "/keys":
            return 200, KeySet([new_key(), self.key]).as_dict()
        endpoints = {f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")}
        return 200, {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys", **endpoints, **self.configuration}

    def _tokens(self, authorization, form):
        client = [form.get("client_id"), form.get("client_secret", "")]
        if self.secret and "token_endpoint_auth_methods_supported" not in self.configuration:
            client = list(map(unquote, base64.b64decode(authorization.removeprefix("Basic ")).decode().split(":")))
        if client != [CLIENT, self.secret]:
            return 401, {"error": "invalid_client"}
        wish, claims = self._codes.pop(form["code"], ({}, {}))
        proof = encoded(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (proof, form["redirect_uri"]) != (wish.get("code_challenge"), wish.get("redirect_uri")):
            return 400, {"error": "invalid_grant"}
        return 200, {"id_token": self.sign(claims), "access_token": f"for-{claims.get('sub')}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        status, body = self.server.provider.answer(self.path, self.headers.get("Authorization", ""), form)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
