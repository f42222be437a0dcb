"""What a release promises to its users' scripts, read from the product itself."""

from tests.releases.surface import commands, python, served, written


def surface_of(site):
    """`site` has a server running. Its policy is replaced."""
    parts = (
        commands.of_dibs(),
        commands.of_slurm(),
        python.names(),
        python.error_codes(),
        python.integrations(),
        written.documents(),
        written.words(),
        written.printed(site),
        served.routes(site),
        served.metrics(site),
    )
    return {subject: set(facts) for part in parts for subject, facts in part}
