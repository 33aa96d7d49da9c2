"""fhir/routes."""

from fastapi import APIRouter

router = APIRouter()
