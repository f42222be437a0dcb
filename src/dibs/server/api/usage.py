"""Routes under /usage."""

from fastapi import APIRouter

router = APIRouter(prefix="/usage", tags=["usage"])
