"""Rules: the list, and the form that adds, changes or removes one."""

from functools import partial

from starlette.responses import Response

from dibs.core.admission.terms import FIGURES
from dibs.core.policy.people import EVERYONE, GROUP
from dibs.core.reasons import Reason, Refusal
from dibs.documents.policy.views import RuleView
from dibs.documents.yaml.edits import AT_END, Keyword, Patch
from dibs.web.api import Json
from dibs.web.forms import Typed, refusal_at
from dibs.web.pages.admin.figures import Fields, changed_fields, fields_of, patch_of
from dibs.web.pages.admin.parts import parts_of
from dibs.web.pages.admin.pools import pools
from dibs.web.pages.admin.review import Proposal, at_fields, patched_text, review_or_apply
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50
_SUBJECT = ("for", "app", "from_version")
_BLANK = {**dict.fromkeys(_SUBJECT, ""), **fields_of("default", {}), **fields_of("max", {}), "may_override": ""}
_GONE = "Someone has since removed this rule, or changed whom it is for."


@router.get("/admin")
async def administration(visit: Visit) -> Response:
    parts = await parts_of(visit)
    return await (rules(visit) if parts["whole_site"] or parts["groups"] else pools(visit))


@router.get("/admin/rules")
async def rules(visit: Visit) -> Response:
    parts, skip = await parts_of(visit), visit.query.number("skip")
    found = await visit.api.get(
        "/internal/policy/rules", search=visit.query.text("search")[:200], skip=skip, limit=PAGE
    )
    return visit.page("admin/rules.html", parts=parts, found=found, skip=skip, page_size=PAGE)


@router.get("/admin/rules/new")
async def new_rule(visit: Visit) -> Response:
    parts = await parts_of(visit)
    own = EVERYONE if parts["whole_site"] else next((GROUP + each["name"] for each in parts["groups"]), None)
    if own is None:
        raise Refusal("forbidden", "Rules are for those who administer the site or a group.")
    return _form(visit, parts, None, _BLANK | {"for": visit.query.text("for", own)})


@router.get("/admin/rules/{number:number}")
async def show_rule(visit: Visit, number: int) -> Response:
    parts = await parts_of(visit)
    found = await visit.api.get("/internal/policy/rules", number=number)
    if typed := visit.form_named("rule").typed:  # The number may be another rule's by now, or nobody's.
        rule = next((each for each in found["rules"] if _fields(each) == typed.as_opened(_BLANK)), None)
        return _form(visit, parts, rule, typed.as_opened(_BLANK), number)
    if not found["rules"]:
        raise Refusal("not_found", f"You administer no rule {number}.")
    return _form(visit, parts | {"version": found["version"]}, found["rules"][0], _fields(found["rules"][0]), number)


def _form(visit: Visit, parts: Json, rule: RuleView | None, values: Fields, number: int | None = None) -> Response:
    return visit.page("admin/rule.html", parts=parts, rule=rule, values=values, number=number)


@router.post("/admin/rules/new")
async def add_rule(visit: Visit) -> Response:
    return await review_or_apply(visit, partial(_adding, visit), title="Add a rule", then="/admin/rules")


@router.post("/admin/rules/{number:number}")
async def change_rule(visit: Visit, number: int) -> Response:
    title = f"{'Remove' if 'remove' in visit.form else 'Change'} rule {number}"
    return await review_or_apply(visit, partial(_changing, visit, number), title=title, then="/admin/rules")


def _check_it_says_for_whom(typed: Typed) -> None:
    """With no `for`, a rule is for everyone, which a blank field should not come to by mistake."""
    if not typed.text("for").strip(", "):
        raise refusal_at("for", "Say whom it is for: everyone, group:NAME or user:NAME.")


async def _adding(visit: Visit, parts: Json) -> Proposal:
    _check_it_says_for_whom(visit.form)
    changes = changed_fields(_BLANK, visit.form)
    text = await patched_text(visit, parts["version"], {Keyword("rules"): {AT_END: _patch(changes)}})
    return Proposal(text, place=partial(_placed, changes))


async def _changing(visit: Visit, number: int, parts: Json) -> Proposal:
    was, removing = visit.form.as_opened(_BLANK), "remove" in visit.form
    rule = await _as_it_is_now(visit, number, was)
    if removing and (rule is None or _fields(rule) != was):  # One that is only like it may be another rule.
        raise Refusal("conflict", "Someone has since changed or removed this rule. Find it in the list again.")
    if rule is None:
        return (await _adding(visit, parts))._replace(cautions=[f"{_GONE} Applying adds yours as a new rule."])
    if not removing:
        _check_it_says_for_whom(visit.form)
    changes = {} if removing else changed_fields(was, visit.form)
    patch = {Keyword("rules"): {rule["number"] - 1: None if removing else _patch(changes)}}
    cautions = [] if _fields(rule) == was else ["Someone has changed this same rule since you opened it."]
    return Proposal(await patched_text(visit, parts["version"], patch), cautions, partial(_placed, changes))


async def _as_it_is_now(visit: Visit, number: int, was: Fields) -> RuleView | None:
    """Other people's changes may have moved it, so it is known by its subject, and then by its likeness."""
    search = " ".join(was[name] for name in ("for", "app")).replace(",", "")[:200]
    near: list[RuleView] = []
    for query in {"number": number}, {"search": search}:
        near += (await visit.api.get("/internal/policy/rules", **query))["rules"]
    same = [rule for rule in near if all(_fields(rule)[name] == was[name] for name in _SUBJECT)]
    return min(same, key=lambda rule: (_fields(rule) != was, abs(rule["number"] - number)), default=None)


def _fields(rule: RuleView) -> Fields:
    return {
        "for": ", ".join(rule["audience"]),
        "app": rule["app"] or "",
        "from_version": rule["from_version"] or "",
        **fields_of("default", rule["default"]),
        **fields_of("max", rule["max"]),
        "may_override": {None: "", True: "true", False: "false"}[rule["may_override"]],
    }


def _patch(changes: Fields) -> Patch:
    several = [each.strip() for each in changes.get("for", "").split(",") if each.strip()]
    return patch_of({**changes, "for": several} if len(several) > 1 else changes)


def _placed(changes: Fields, reason: Reason) -> Reason:
    """A ceiling is about what people end up with, which a maximum settles unless only the default has changed."""
    figure = reason.details.get("setting")
    only_default = f"default.{figure}" in changes and f"max.{figure}" not in changes
    field = f"{'default' if only_default else 'max'}.{figure}" if figure in FIGURES else ""
    return at_fields(reason, r"rules\[[0-9]+\]", "for" if reason.code == "forbidden" and "for" in changes else field)
