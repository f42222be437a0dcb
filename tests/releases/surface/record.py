"""A surface is a set of facts for each subject. This writes one, reads one, and holds a later one to it."""

import textwrap
from collections import defaultdict

LEGEND = """\
# What this release promises. `python -m tests.releases.surface` wrote it; once released, it is never edited.
# Subjects that have the same facts stand together, above them.
#
#   name!        must be given                  --flag=    takes a value     name...  may be repeated
#   name=value   one of its values              2:name     in second place   ?name    in the query
#   name:type    in a reply; name?: in some     a.b        b within a        a[], a.* each item, each value
"""


def as_text(surface):
    sharing = defaultdict(list)
    for subject, facts in surface.items():
        sharing[frozenset(facts)].append(subject)
    indent = {"initial_indent": "    ", "subsequent_indent": "    "}
    blocks = (
        subjects + textwrap.wrap(" ".join(sorted(facts)), 120, break_long_words=False, break_on_hyphens=False, **indent)
        for facts, subjects in sharing.items()
    )
    return LEGEND + "".join("\n" + "\n".join(lines) + "\n" for lines in blocks)


def parse(text):
    surface = {}
    for block in text.split("\n\n")[1:]:
        lines = block.splitlines()
        facts = {fact for line in lines if line.startswith(" ") for fact in line.split()}
        surface |= {line: set(facts) for line in lines if not line.startswith(" ")}
    return surface


def breaches(promised, now):
    """Whatever would break a script that was written for `promised`."""
    found = []
    for subject, facts in promised.items():
        if subject not in now:
            found.append(f"{subject} is gone")
            continue
        found += [f"{subject} has lost {fact}" for fact in sorted(facts - now[subject]) if not fact.endswith("!")]
        demands = (fact for fact in sorted(now[subject] - facts) if fact.endswith("!"))
        found += [f"{subject} now needs {fact[:-1]}" for fact in demands if _reaches_old_callers(fact, facts)]
    return found


def _reaches_old_callers(demand, facts):
    """A new section may have keys that it needs, since nobody wrote it before."""
    section = demand.rpartition(".")[0]
    return not section or any(fact.startswith(f"{section}.") for fact in facts)
