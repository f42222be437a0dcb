from tests.integrations.slurm.batches import output_of, sbatch


def test_a_script_and_its_files_are_its_owners(lab):
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    job = sbatch(ada, 'echo "$SLURM_JOB_USER $0"')
    user, script = output_of(ada, job)[0].split()
    try:
        assert (user, (ada.work / f"slurm-{job}.out").owner()) == (ada.name, ada.name)
        assert "Permission denied" in bo.shell(f"cat {script}").stderr

        trespasser = sbatch(ada, "true", "--wait", "-o", bo.work / "out", status=1)
        assert f"cannot be written to {bo.work}/out" in ada.output(trespasser)
    finally:
        ada.shell(f"find /tmp -maxdepth 1 -name 'dibs-slurm.*' -user {ada.name} -exec rm -rf {{}} +")
