"""Checks an ID token, as OpenID Connect Core asks in its section 3.1.3.7."""

from typing import Any

from authlib.oidc.core import CodeIDToken
from joserfc import errors, jwt
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

# Only those with a public key: never "none", nor one that a published key could be the secret of.
ALGORITHMS = (*(kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512")), "EdDSA", "Ed25519")
CLOCK_LEEWAY = 60

_WRONG = {
    "iss": "it is from another issuer",
    "aud": "it is meant for another client",
    "azp": "it is meant for another client",
    "nonce": "it belongs to another sign-in",
    "iat": "it is dated in the future, so a clock may be wrong",
    "nbf": "it is dated in the future, so a clock may be wrong",
}


class Unsound(Exception):
    """Its text is a clause that says why."""


def claims_of(token: str, keys: Any, *, issuer: str, client_id: str, nonce: str) -> dict[str, Any]:
    try:
        registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)  # Providers add headers of their own.
        registry.max_header_length = 16_384  # It may hold certificates.
        signed = jwt.decode(token, KeySet.import_key_set(keys), registry=registry)
        expected: Any = {"iss": {"essential": True, "value": issuer}, "sub": {"essential": True}}
        expected |= {name: {"essential": True} for name in ("aud", "exp", "iat")}
        claims = CodeIDToken(signed.claims, signed.header, expected, {"client_id": client_id, "nonce": nonce})
        claims.validate(leeway=CLOCK_LEEWAY)
    except errors.ExpiredTokenError:
        raise Unsound("it has expired, so a clock may be wrong") from None
    except errors.MissingClaimError as error:
        raise Unsound(f"it lacks the claim {error.claim}") from None
    except errors.ClaimError as error:
        raise Unsound(_WRONG.get(error.claim, f"its claim {error.claim} is not valid")) from None
    except errors.UnsupportedAlgorithmError:
        raise Unsound("it is not signed with a public key, such as by RS256") from None
    except (errors.BadSignatureError, errors.InvalidKeyIdError, errors.InvalidKeyTypeError):
        raise Unsound("none of the provider's keys has signed it") from None
    except (errors.JoseError, ValueError, TypeError, KeyError, AttributeError):
        raise Unsound("it, or the provider's list of keys, cannot be read") from None
    return dict(claims)
