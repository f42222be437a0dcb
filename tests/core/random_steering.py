"""The cluster's random events, with every kind of dependency, late starts, and running jobs that start over.

`python -m tests.core.random_steering FIRST [LAST]` plays a range of seeds, or prints the timeline of one.
"""

from dataclasses import replace

from dibs.core.events import Retry, Update
from dibs.core.jobs.ids import Outcome
from tests.core.random_clusters import ClusterStorm
from tests.core.random_events import main


class SteeringStorm(ClusterStorm):
    module = "tests.core.random_steering"

    def some_dependencies(self):
        return tuple(each._replace(outcome=self.random.choice(list(Outcome))) for each in super().some_dependencies())

    def some_submission(self):
        pick = self.random.choice
        return replace(super().some_submission(), delay=pick([0, 0, 0, 30]), suspended=self.random.random() < 0.1)

    def some_event(self):
        if self.random.random() < 0.1:
            return Retry(self.some_id(), "ada", running_too=True)
        if self.random.random() < 0.05:
            return Update(self.some_id(), "ada", {}, delay=self.random.choice([0, 30]))
        return super().some_event()


if __name__ == "__main__":
    main(SteeringStorm)
