"""The console. Its routes only translate between pages and the use cases that the API calls too."""

from fastapi import APIRouter

from api.console import analyses, check_in, files, jobs, managing, people, records, signing, studies

router = APIRouter(tags=["console"], include_in_schema=False)
for _module in (signing, check_in, studies, people, records, files, analyses, jobs, managing):
    router.include_router(_module.router)
