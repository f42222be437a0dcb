"""Routes under /profiles."""

from fastapi import APIRouter

router = APIRouter(prefix="/profiles", tags=["profiles"])
