from pydantic import BaseModel


class Report(BaseModel):
    """A structured output."""

    patched: int
