def test_everyone_sees_the_queue_but_cancels_and_accounts_for_only_their_own(lab):
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    hers, his = (each.submit(["sleep", "600"], name="train", suspended=True) for each in (ada, bo))

    assert bo.dibs("squeue", "-ho", "%i %u %Z").stdout == f"{hers} {ada.name} (null)\n{his} {bo.name} {bo.work}\n"
    assert bo.dibs("sacct", "-nP", "-o", "JobID").stdout == f"{his}\n"
    assert bo.dibs("sacct", "-nP", "-o", "JobID", "-u", ada.account.pw_uid).stdout == f"{hers}\n"
    assert bo.refusal("scancel", hers).startswith(f"scancel: error: Kill job error on job id {hers}: ")

    bo.dibs("scancel", "-n", "train")

    assert (ada.state(hers), bo.state(his)) == ("suspended", "cancelled")
