"""Routes under /profiles. None of them changes anything."""

from fastapi import Response

from dibs.documents.fields import Document, Name
from dibs.profiles import exporting, generating, importing, views
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.request_limits.sizes import FileText
from dibs.server.request_limits.turns import in_a_thread

router = router_for("profiles", "/profiles")


class ProfileListText(Document):
    text: FileText
    file_name: Name = "profileList"


@router.get("", response_model=list[views.ProfileView])
async def list_profiles(call: Call) -> Response:
    """The ones that are open to you, as they come out on today's nodes. `notices` says why one would be refused."""
    return reply(views.listed_for(call.writer.state, call.person))


@router.post("/generate", response_model=list[views.DraftView])
async def generate_profiles(call: Call, source: generating.Source) -> Response:
    """Cuts each type of node into shares, for you to put in the policy."""
    if source.is_live:
        return reply(generating.generate_live(source, call.writer.state))
    return reply(await in_a_thread(generating.generate, source))


@router.post("/import", response_model=importing.Imported)
async def import_profiles(file: ProfileListText) -> Response:
    """Reads KubeSpawner's profileList, for you to put in the policy. `file_name` is used in error messages."""
    return reply(await in_a_thread(importing.import_profiles, file.text, file.file_name))


@router.get("/export", response_model=exporting.Exported)
async def export_profiles(call: Call) -> Response:
    """The ones that are open to you, for KubeSpawner. A site administrator gets all, with `allowed_groups`."""
    return reply(exporting.export(call.writer.state, None if call.caller.is_admin else call.person))
