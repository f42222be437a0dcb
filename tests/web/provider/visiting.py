"""Signing in at the stand-in provider, over plain HTTP."""

import re
from urllib.parse import urlencode

from dibs import Client
from tests.auth.stand_in import CLIENT
from tests.web.browser import Visitor


def provider_flags(issuer, url):
    return "--pages-url", url, "--oidc-issuer", issuer, "--oidc-client-id", CLIENT


def begin(provider, visitor, address, going_to="/tokens", **claims):
    """The address that the provider sends the browser back to."""
    there = visitor.get(f"/sign-in/provider?{urlencode({'next': going_to})}").headers["Location"]
    return f"/sign-in/callback?{urlencode(provider.approve(there, email=address, email_verified=True, **claims))}"


def sign_in(provider, url, address, **claims):
    visitor = Visitor(url)
    visitor.arrival = visitor.get(begin(provider, visitor, address, **claims))
    return visitor


def is_signed_in(visitor):
    return visitor.get("/tokens").path == "/tokens"


def client_with_new_token(visitor):
    return Client(f"http://{visitor.host}", token=re.search(r"dibs_[\w-]{43}", visitor.post("/tokens").html)[0])
