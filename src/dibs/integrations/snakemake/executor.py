"""Submitting Snakemake's jobs, and telling it how they end."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, TypeVar

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

from dibs.client import Client, DibsError, Unavailable
from dibs.client.calls import Json, surroundings
from dibs.client.jobs import FINISHED
from dibs.integrations.snakemake.resources import options_for

LOOK_EVERY = 0.5
PAUSE_PER_JOB = 0.001  # Thousands of jobs are asked after less often.
LONGEST_NAME = 200

T = TypeVar("T")

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    auto_deploy_default_storage_provider=False,
    pass_envvar_declarations_to_cmd=False,  # They may be secrets, and anyone can read a command line.
)


class Executor(RemoteExecutor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        if workflow.remote_execution_settings.immediate_submit:
            raise WorkflowError("The dibs executor cannot do --immediate-submit. Leave Snakemake running.")
        try:
            with Client() as first:
                first.server()  # Starts a personal one if need be. One that is stopped later is waited for.
        except DibsError as error:
            raise WorkflowError(error.message) from None
        self._client = Client(start_server=False)
        self._is_away = False
        self._unfinished: set[str] = set()  # Snakemake's own list is empty while it is being checked.
        self._unanswered: Callable[[], Json] | None = None
        super().__init__(workflow, logger)

    def run_job(self, job: Any) -> None:
        try:
            submitted = self._submit(job)
        except DibsError as error:
            self._fail(SubmittedJobInfo(job), f"It was refused. {error}")
            return
        for notice in submitted["notices"]:
            self.logger.warning(notice)
        self.logger.info(f"Job {job.jobid} is Dibs job {submitted['id']}.")
        self.report_job_submission(SubmittedJobInfo(job, external_jobid=submitted["id"]))

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        found = self._unless_away(partial(self._client.jobs, [each.external_jobid for each in active_jobs]))
        ended = {job["id"]: job for job in found or () if job["state"] in FINISHED}
        self._unfinished.difference_update(ended)
        for each in active_jobs:
            if (job := ended.get(each.external_jobid)) is None:
                yield each
            elif job["state"] == "succeeded":
                self.report_job_success(each)
            else:
                how = f"Dibs job {job['id']} {'failed' if job['state'] == 'failed' else 'was cancelled'}."
                self._fail(each, f"{how} {job['reason']['message']} `dibs logs {job['id']}` has its output.")

    async def sleep(self) -> None:
        await asyncio.sleep(LOOK_EVERY + PAUSE_PER_JOB * len(self._unfinished))

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        left = set(self._unfinished)
        try:
            if self._unanswered:  # Under the same key, this gives the job that was on its way.
                left.add(self._unanswered()["id"])
        except DibsError as error:
            self.logger.debug(f"The last job was not submitted. {error}")
        try:
            for job in sorted(left, key=int, reverse=True):  # Or the later ones would start as the earlier made room.
                self._client.cancel(job)
                left.remove(job)
        except DibsError as error:
            self.logger.error(f"{error} Some jobs are left. Cancel them with: dibs cancel {' '.join(sorted(left))}")

    def _submit(self, job: Any) -> Json:
        self._unanswered = submit = partial(
            self._client.submit,
            ["sh", "-c", self.format_job_exec(job)],
            idempotency_key=os.urandom(16).hex(),
            name=self.get_jobname(job).removeprefix("snakejob.").removesuffix(".sh")[:LONGEST_NAME],
            directory=self.workflow.workdir_init,
            environment=surroundings(None, None)["environment"] | self.envvars(),
            **options_for(job, self.workflow.resource_settings.default_resources.parsed),
        )
        try:
            while (submitted := self._unless_away(submit)) is None:
                time.sleep(LOOK_EVERY)
        except DibsError:
            self._unanswered = None
            raise
        self._unfinished.add(submitted["id"])
        self._unanswered = None
        return submitted

    def _unless_away(self, call: Callable[[], T]) -> T | None:
        try:
            answer = call()
        except Unavailable as error:
            if not self._is_away:
                self.logger.warning(f"{error} Running jobs go on; waiting for it to come back.")
            self._is_away = True
            return None
        self._is_away = False
        return answer

    def _fail(self, submitted: SubmittedJobInfo, message: str) -> None:
        message = message.replace("with --memory", "with mem_mb")
        if submitted.job.is_group():  # Snakemake drops the message of a group.
            self.logger.error(message)
        self.report_job_error(submitted, msg=f"{message} ")
