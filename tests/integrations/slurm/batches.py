"""Scripts through `dibs sbatch`."""

from tests.site import PATIENCE


def sbatch(site, text, *flags, arguments=(), **options):
    """Returns the job's id. The text is for bash unless it says otherwise."""
    (site.work / "job.sh").write_text(text if text.startswith("#!") else f"#!/bin/bash\n{text}\n")
    return site.dibs("sbatch", "--parsable", *flags, "job.sh", *arguments, **options).stdout.strip()


def output_of(site, job):
    """The lines of its default file, once it has succeeded."""
    state, lines = site.client.wait(job, timeout=PATIENCE)["state"], site.lines(f"slurm-{job}.out")
    assert state == "succeeded", (lines, site.output(job))
    return lines
