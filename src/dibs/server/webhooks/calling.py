"""One try at a call, signed as Standard Webhooks has it."""

import hmac
import time
from base64 import b64encode
from typing import NamedTuple

import aiohttp
from yarl import URL

PATIENCE = 15


class Answer(NamedTuple):
    status: int | None
    words: str  # Anyone may read them in the timeline, so they do not name the address.


async def call(url: str, call_id: str, body: str, secret: bytes) -> Answer:
    now = str(int(time.time()))
    signature = hmac.digest(secret, f"{call_id}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "dibs",
        "webhook-id": call_id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    exact, timeout = URL(url, encoded=True), aiohttp.ClientTimeout(PATIENCE)
    try:
        async with aiohttp.request(
            "POST", exact, data=body.encode(), headers=headers, allow_redirects=False, timeout=timeout
        ) as response:
            redirect = ", a redirect, which is not followed" if 300 <= response.status < 400 else ""
            return Answer(response.status, f"answered {response.status}{redirect}")
    except TimeoutError:
        return Answer(None, f"did not answer within {PATIENCE}s")
    except aiohttp.ClientConnectorCertificateError:
        return Answer(None, "has a certificate that this server does not trust")
    except aiohttp.ClientConnectorError:
        return Answer(None, "could not be reached")
    except (aiohttp.ClientError, OSError, ValueError):
        return Answer(None, "gave no answer that could be read")
