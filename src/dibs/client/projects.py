"""The client's calls about projects. Someone else's project is named "owner/name"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

from dibs.client import records
from dibs.client.calls import Calls, Choices, JobSizes, Word, segment, surroundings


class StepChanges(JobSizes, Choices, total=False):
    unset: str | Sequence[str] | None


class ProjectCalls(Calls):
    def projects(self) -> list[records.projects.Project]:
        """Your own, and those that are shared with you."""
        return self._list(records.projects.Project, "/projects", {})

    def project(self, name: str) -> records.projects.Project:
        return records.projects.Project(self._about("projects", name, "GET"))

    def apply_project(self, text: str, *, file_name: str = "project") -> records.projects.Project:
        """`text` is YAML or JSON."""
        return records.projects.Project(self._object("PUT", "/projects", body={"text": text, "file_name": file_name}))

    def set_step(self, name: str, step: str, **changes: Unpack[StepChanges]) -> records.projects.Project:
        return records.projects.Project(self._about("projects", name, "PATCH", f"/steps/{segment(step)}", body=changes))

    def run_project(
        self,
        name: str,
        *,
        fit: bool = False,
        directory: Word | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> records.projects.ProjectRun:
        """Starts every step or none. With `fit`, a step that you cannot have gets the nearest that you can."""
        return records.projects.ProjectRun(
            self._about(
                "projects",
                name,
                "POST",
                "/run",
                body={"fit": fit, **surroundings(directory, environment)},
                repeatable=False,
            )
        )

    def share_project(
        self, name: str, people: str | Sequence[str], *, dry_run: bool = False
    ) -> records.projects.Sharing:
        """The answer says what they could not run or afford."""
        return records.projects.Sharing(
            self._about("projects", name, "POST", "/share", body={"people": people, "dry_run": dry_run})
        )

    def unshare_project(self, name: str, people: str | Sequence[str]) -> records.projects.Project:
        return records.projects.Project(
            self._about("projects", name, "POST", "/unshare", body={"people": people}, repeatable=False)
        )

    def delete_project(self, name: str) -> records.projects.Project:
        return records.projects.Project(self._about("projects", name, "DELETE", repeatable=False))
