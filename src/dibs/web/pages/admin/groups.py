"""Groups: who is in each, who administers it, and its ceiling."""

from functools import partial

from starlette.responses import Response

from dibs.core.reasons import Reason
from dibs.documents.policy.fields import member_entries, parse_key
from dibs.documents.policy.views import GroupView
from dibs.documents.yaml.edits import Keyword
from dibs.web.api import Json
from dibs.web.forms import Typed, refusal_at
from dibs.web.pages.admin.figures import Fields, changed_fields, fields_of, patch_of
from dibs.web.pages.admin.parts import own_entry, parts_of
from dibs.web.pages.admin.review import Proposal, at_fields, patched_text, review_or_apply
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50
_NEW: GroupView = {"name": "", "members": [], "admins": [], "ceiling": {}}


@router.get("/admin/groups")
async def groups(visit: Visit) -> Response:
    parts, skip, search = await parts_of(visit), visit.query.number("skip"), visit.query.text("search").casefold()
    found = [each for each in parts["groups"] if search in "\n".join([each["name"], *each["members"]]).casefold()]
    shown = found[skip : skip + PAGE]
    return visit.page("admin/groups.html", parts=parts, groups=shown, total=len(found), page_size=PAGE)


@router.get("/admin/group")
async def show_group(visit: Visit) -> Response:
    """The name is in the query, since it may be anything. With none, it is a new group."""
    parts, name, typed = await parts_of(visit), visit.query.text("name"), visit.form_named("group").typed
    if typed:
        values = _was(typed)
    else:
        values = _fields(_NEW if parts["whole_site"] and not name else own_entry(parts, "group", name))
    return visit.page("admin/group.html", parts=parts, name=name, values=values)


@router.post("/admin/group")
async def change_group(visit: Visit) -> Response:
    name = visit.query.text("name")
    title = f"Change group {name}" if name else "Add a group"
    return await review_or_apply(visit, partial(_changing, visit, name), title=title, then="/admin/groups")


async def _changing(visit: Visit, name: str, parts: Json) -> Proposal:
    group, was = own_entry(parts, "group", name) if name else _NEW, _was(visit.form)
    changes: dict[str, object] = dict(changed_fields(was, visit.form))
    for key in {"members", "admins"} & set(changes):
        before, after = (member_entries(text.splitlines()) for text in (was[key], visit.form.text(key)))
        changes[key] = _with_moves(group["members"] if key == "members" else group["admins"], before, after)
    patch = {Keyword("groups"): {name or _new_name(visit.form, parts): patch_of(changes)}}
    return Proposal(await patched_text(visit, parts["version"], patch), place=_placed)


def _with_moves(present: list[str], before: list[str], after: list[str]) -> list[str]:
    """Only those who were added or taken out, so that someone else's moves in the meantime stand."""
    gone, come = set(before) - set(after), set(after) - set(before)
    staying = [each for each in present if each not in gone]
    return list(dict.fromkeys([*staying, *(each for each in after if each in come)]))


def _new_name(typed: Typed, parts: Json) -> str:
    try:
        name = parse_key(typed.text("name"))
    except ValueError as error:
        raise refusal_at("name", str(error)) from None
    if any(each["name"] == name for each in parts["groups"]):
        raise refusal_at("name", f"There is already a group called {name}.")
    return name


def _fields(group: GroupView) -> Fields:
    people = {"members": "\n".join(group["members"]), "admins": "\n".join(group["admins"])}
    return people | fields_of("ceiling", group["ceiling"])


def _was(typed: Typed) -> Fields:
    return typed.as_opened(_fields(_NEW))


def _placed(reason: Reason) -> Reason:
    return at_fields(reason, r"groups\..*?(?=\.(members|admins|ceiling\.\w+)$)", "members")
