"""Random groups, quotas, guarantees, budgets and places, for the random events."""

from dibs.core.resources import Place, PoolShare

USERS = ["ada", "bo", "cy"]
QUOTAS = [{"cpu": 2}, {"cpu": 4}, {"memory": "4Gi"}, {"gpu": 1}, {"jobs": 2}, {"cpu": 5, "gpu": 2, "memory": "8Gi"}]
GUARANTEES = [{"cpu": 2}, {"cpu": 4}, {"gpu": 1}, {"cpu": 2, "memory": "3Gi", "gpu": 1}]
BUDGETS = [{"cpu_hours": 0.2, "per": "day"}, {"gpu_hours": 0.02, "per": "week"}]
PLACES = [
    *[Place(dedicated=True)] * 3,
    Place(node_type="a", dedicated=True),
    Place(node_type="b"),
    Place((PoolShare("default"),)),
    Place((PoolShare("default", 1, 2), PoolShare("side"))),
]


def some_sections(dice, features):
    """`features` says which kinds of setting this run has at all."""

    def some(**choices):
        return {key: dice.choice(each) for key, each in choices.items() if key in features and dice.random() < 0.6}

    groups = {
        name: {"members": [*dice.sample(USERS, dice.choice([1, 1, 2])), f"unix:{name}"]}
        | some(quota=QUOTAS, guarantee=GUARANTEES, share=[1, 2], budget=BUDGETS)
        for name in ("x", "y")
    }
    rules = [{"for": dice.choice(["everyone", "user:ada"])} | some(quota=QUOTAS, budget=BUDGETS)]
    pools = {"side": {"nodes": dice.choice([[], ["b"], ["a", "c"]])}} if "place" in features else {}
    return {"groups": groups, "rules": rules, "pools": pools}


def some_features(dice):
    kinds = ["quota", "guarantee", "share", "budget", "place"]
    return dice.choice([[], ["quota"], ["guarantee"], ["place"], kinds, dice.sample(kinds, 3)])
