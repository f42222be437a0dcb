"""For a user to whom nothing is delegated, who has no session."""


def test_the_node_admits_that_it_has_no_cgroups(best):
    assert best.backend.facts("any").enforcement == {
        "cpu": "not enforced",
        "memory": "polling",
        "gpu": "CUDA_VISIBLE_DEVICES",
        "processes": "process tree",
    }
