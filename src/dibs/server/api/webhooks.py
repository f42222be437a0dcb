"""Routes under /webhooks."""

from base64 import b64encode

from fastapi import Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.core.policy.webhooks import receiver_of
from dibs.core.reasons import Refusal
from dibs.documents.fields import Document, Truth
from dibs.documents.policy.webhooks import WebhookUrl
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.writer.batch import Batch
from dibs.store.tables import deliveries

router = router_for("webhooks", "/webhooks")


class SecretRequest(Document):
    url: WebhookUrl
    every_job: Truth = Field(False, description="The site's, for an address in `webhooks.every_job`.")
    rotate: Truth = Field(False, description="Replace it with a new one first.")


class SecretView(TypedDict):
    receiver: str
    secret: str


@router.post("/secret", response_model=SecretView)
async def webhook_secret(call: Call, request: SecretRequest) -> Response:
    """What signs the calls about your jobs to this scheme, host and port. Each user has their own."""
    webhooks, receiver = call.writer.state.policy.webhooks, receiver_of(request.url)
    if request.every_job:
        call.caller.must_be_admin("have the secret of the site's webhooks")
        if request.url not in webhooks.every_job:
            raise Refusal("invalid", "That address is not in the policy's webhooks.every_job. Add it there first.")
    else:
        webhooks.check_allows(request.url)
    user = None if request.every_job else call.user

    def rotate(batch: Batch) -> None:
        batch.write(deliveries.forgetting_secret(user, receiver))
        batch.audit(call.caller, "webhook.rotate", receiver, every_job=request.every_job)

    if request.rotate:
        await call.writer.change(rotate)
    secret = b64encode(deliveries.secret(call.writer.store, user, receiver)).decode()
    return reply({"receiver": receiver, "secret": f"whsec_{secret}"}, headers={"Cache-Control": "no-store"})
