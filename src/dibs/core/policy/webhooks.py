"""Where the site may send word that a job has ended. Every URL here is spelt as `parse_url` leaves it."""

from dataclasses import dataclass

from dibs.core.reasons import Refusal, listing


@dataclass(frozen=True, slots=True)
class Webhooks:
    allowed: tuple[str, ...] = ()  # A job may name one of these, or anything below it.
    every_job: tuple[str, ...] = ()

    def allows(self, url: str) -> bool:
        path = url.partition("?")[0] + "/"
        return any(path.startswith(each.removesuffix("/") + "/") for each in self.allowed)

    def check_allows(self, url: str) -> None:
        if not self.allows(url):
            allowed = listing(self.allowed, most=9, word="or")
            where = f"Here a webhook must be at or below {allowed}." if allowed else "This site allows no webhooks."
            raise Refusal("not_permitted", f"{where} A site administrator can add yours to webhooks.allowed.")


def receiver_of(url: str) -> str:
    """Its scheme, host and port."""
    return "/".join(url.split("/")[:3])
