"""The console."""

from fastapi import APIRouter

router = APIRouter(tags=["console"], include_in_schema=False)
