from db import jobs, latest
from db.columns import SECOND
from services.retention import delete_old_jobs
from services.runtime import Runtime
from services.settings import Settings
from tests.service.driver import ok
from tests.service.test_jobs import fill

YEAR = 365 * 86_400 * SECOND


def runtime_of(service, **settings):
    database_url = service.environment.get("NEUROCOURSE_DATABASE_URL")
    return Runtime(Settings(data_dir=service.folder / "data", database_url=database_url, **settings))


def test_only_old_jobs_that_nothing_needs_are_deleted_and_only_when_asked(study):
    fill(study)
    made = {
        name: study.analyse("cosinor")["id"]
        for name in ("old", "pinned", "active", "named", "mapped", "recent")
    }
    made["upload"] = study.send(
        "participants/A/actigraphy", "time,counts\n2024-03-01 08:00,1\n2024-03-01 08:01,2"
    )["id"]
    ok(study.put(f"/v1/jobs/{made['pinned']}/pin"))
    with runtime_of(study.service).writing() as connection:
        latest.set_model(
            connection, jobs.study_of(connection, made["active"]), "some-analysis", made["active"]
        )
        jobs.update(
            connection, made["recent"], {"params": {"model": made["named"], "source_job": made["mapped"]}}
        )
        for name in made.keys() - {"recent"}:
            jobs.update(connection, made[name], {"finished_at": jobs.jobs.c.finished_at - YEAR})

    def kept():
        return {name for name, job_id in made.items() if study.get(f"/v1/jobs/{job_id}").is_success}

    delete_old_jobs(runtime_of(study.service))
    assert kept() == made.keys()
    delete_old_jobs(runtime_of(study.service, job_retention_days=300))
    assert kept() == made.keys() - {"old"}
    assert len(study.items("checkins")) == 240
