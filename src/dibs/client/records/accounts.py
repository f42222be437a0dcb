"""Who used what, who changed what, and tokens."""

from typing import Any

from dibs.client.records.record import Record


class Use(Record):
    """The hours are of what was reserved. `cpu_time` is measured, in seconds."""

    name: str | None
    jobs: int
    cpu_hours: float
    gpu_hours: float
    memory_gib_hours: float
    cpu_time: float


class Day(Record):
    day: str
    hours: list[float]
    others: float


class Daily(Record):
    names: list[str | None]
    days: list[Day]


class Quota(Record):
    group: str | None
    resource: str
    limit: float
    in_use: float
    rule: str


class Budget(Record):
    group: str | None
    resource: str
    hours: float
    spent: float
    per: str
    until: float | None
    rule: str


class Advice(Record):
    _brief = "name message"
    name: str
    user: str | None
    resource: str
    asked: float
    used: float
    advised: float
    runs: int
    message: str


class Usage(Record):
    _brief = "by since until"
    by: str
    since: str
    until: str
    rows: list[Use]
    daily: Daily | None
    quotas: list[Quota]
    budgets: list[Budget]
    advice: list[Advice]


class Policy(Record):
    _brief = "version"
    version: int
    text: str


class AppliedPolicy(Policy):
    _brief = "version applied changes notices"
    applied: bool
    changes: list[str]
    diff: str
    notices: list[str]


class PolicyVersion(Record):
    version: int
    at: float
    by: str
    source: str
    changes: list[str]


class AuditEntry(Record):
    _brief = "by action subject"
    _columns = "at by acting_as action subject details"
    id: int
    at: float
    by: str
    acting_as: str | None
    action: str
    subject: str
    details: dict[str, Any]


class Token(Record):
    _brief = "id name state"
    _columns = "id user name state created expires"
    id: str
    user: str
    name: str | None
    state: str
    created: float
    expires: float | None
    made_by: str


class NewToken(Token):
    """Neither its repr nor its table has `token`, which would be saved with the notebook."""

    token: str
