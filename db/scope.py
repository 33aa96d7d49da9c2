"""Who a caller may see. Every query about people goes through one of these three methods."""

from dataclasses import dataclass

import sqlalchemy as sa

from db.columns import Values
from db.imports import published
from db.jobs import jobs
from db.participants import participants


@dataclass(frozen=True, slots=True)
class Scope:
    study_id: int
    role: str = "admin"
    site: str | None = None
    participant_id: int | None = None

    def people(self, as_of: int | None = None) -> sa.ColumnElement[bool]:
        """A condition on `participants`."""
        reach = (participants.c.study_id == self.study_id) & published(participants.c.import_id, as_of)
        if self.site is not None:
            reach &= participants.c.site == self.site
        if self.participant_id is not None:
            reach &= participants.c.id == self.participant_id
        return reach

    def covers(self, person: Values) -> bool:
        """`people` for a row in hand, since one batch of posts has many callers."""
        return (
            person["study_id"] == self.study_id
            and self.site in (None, person["site"])
            and self.participant_id in (None, person.get("id"))
        )

    def jobs(self, personal_kinds: list[str]) -> sa.ColumnElement[bool]:
        """A condition on `jobs`. A cohort's results describe other sites' people, so a hospital sees none."""
        reach = jobs.c.study_id == self.study_id
        about_own_people = sa.exists().where(participants.c.id == jobs.c.participant_id, self.people())
        about_own_people = about_own_people.correlate(jobs)
        if self.role == "participant":
            return reach & about_own_people & jobs.c.kind.in_(personal_kinds)
        if self.role == "hospital":
            own_import = jobs.c.participant_id.is_(None) & (jobs.c.role == "hospital")
            if self.site is not None:
                own_import &= jobs.c.site == self.site
            return reach & (about_own_people | own_import)
        return reach
