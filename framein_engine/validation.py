"""Reads JSON into pydantic models, with errors that name the field and the fix."""

import difflib
import json
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from .errors import BadInput

MOST_PROBLEMS_SHOWN = 5


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]


class Document(BaseModel):
    """A JSON object that people write: a field that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_names(cls, fields: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in fields if isinstance(fields, dict) else ():
            if name not in known:
                close = difflib.get_close_matches(name.strip().lower(), known, n=1, cutoff=0.7)
                advice = f'Did you mean "{close[0]}"?' if close else f"The fields here are {', '.join(known)}."
                raise ValueError(f"unknown field {json.dumps(name[:60])}. {advice}")
        return fields

    @classmethod
    def parse(cls, text: str | bytes, source: str) -> Self:
        """`source` is what an error calls the document."""
        try:
            fields = json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise BadInput(f"{source} is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).") from None
        except UnicodeDecodeError:
            raise BadInput(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise BadInput(f"{source} is nested too deeply.") from None
        except ValueError as error:
            raise BadInput(f"{source}: {error}") from None
        return cls.check(fields, source)

    @classmethod
    def check(cls, fields: Any, source: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = error.errors(include_url=False)[:MOST_PROBLEMS_SHOWN]
            raise BadInput(f"{source}: " + "\n".join(map(_describe, problems))) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"duplicate field {json.dumps(repeated[:60])}. Keep one.")
    return fields


def _describe(problem: ErrorDetails) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    message = {
        "missing": "is required",
        "model_type": "must be a JSON object, in braces",
        "finite_number": "must be a finite number, not NaN or infinity",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{field}: {message}" if field else message
