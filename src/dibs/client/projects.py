"""The client's calls about projects. Someone else's project is named "owner/name"."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from dibs.client.calls import Calls, Choices, Sizes, Word, segment, surroundings
from dibs.client.records.projects import Project, ProjectRun, Sharing


class StepChanges(Sizes, Choices, total=False):
    unset: str | Sequence[str] | None


class ProjectCalls(Calls):
    def projects(self) -> list[Project]:
        """Your own, and those that are shared with you."""
        return self._list(Project, "/projects", {})

    def project(self, name: str) -> Project:
        return Project(self._about("projects", name, "GET"))

    def apply_project(self, text: str, file_name: str = "project") -> Project:
        """`text` is YAML or JSON."""
        return Project(self._object("POST", "/projects", body={"text": text, "file_name": file_name}))

    def set_step(self, name: str, step: str, **changes: Unpack[StepChanges]) -> Project:
        return Project(self._about("projects", name, "PATCH", f"/steps/{segment(step)}", body=changes))

    def run_project(
        self,
        name: str,
        *,
        fit: bool = False,
        directory: Word | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> ProjectRun:
        """Starts every step or none. With `fit`, a step that you cannot have gets the nearest that you can."""
        return ProjectRun(
            self._about(
                "projects",
                name,
                "POST",
                "/run",
                body={"fit": fit, **surroundings(directory, environment)},
                repeatable=False,
            )
        )

    def share_project(self, name: str, people: str | Sequence[str], *, confirm: bool = False) -> Sharing:
        """Reports what they could not run or afford. Shares only with `confirm`."""
        return Sharing(self._about("projects", name, "POST", "/share", body={"with": people, "confirm": confirm}))

    def unshare_project(self, name: str, people: str | Sequence[str]) -> Project:
        return Project(self._about("projects", name, "POST", "/unshare", body={"with": people}, repeatable=False))

    def delete_project(self, name: str) -> Project:
        return Project(self._about("projects", name, "DELETE", repeatable=False))
