"""From a plain mapping to the validated settings of its experiment."""

import difflib
import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from dnn_predict.errors import InputError
from dnn_predict.options import Section
from dnn_predict.runner.settings.run import Run

PIPELINES = {
    "network": "dnn_predict.runner.settings.network:NetworkRun",
    "phones": "dnn_predict.runner.settings.speech:PhoneRun",
    "rica": "dnn_predict.runner.settings.rica:RicaRun",
}


def parse(values: Mapping[str, Any]) -> Run:
    """`values` is a composed configuration; its `pipeline` key picks the settings class."""
    pipeline = values.get("pipeline")
    if not isinstance(pipeline, str) or pipeline not in PIPELINES:
        raise InputError(f"pipeline={pipeline}: choose from {', '.join(PIPELINES)}")
    schema: type[Run] = pkgutil.resolve_name(PIPELINES[pipeline])
    try:
        return schema.model_validate(dict(values))
    except ValidationError as error:
        raise InputError(_explain(error, schema, values.get("experiment"))) from None


def _keys(schema: type[Section]) -> dict[str, Any]:
    return {field.alias or key: field.annotation for key, field in schema.model_fields.items()}


def _explain(error: ValidationError, schema: type[Section], experiment: object) -> str:
    # Of a union's complaints, the deepest is about the alternative that the user meant.
    problems = error.errors()
    unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = unknown[0] if unknown else max(problems, key=lambda found: len(found["loc"]))
    path = []
    for part in map(str, problem["loc"]):
        path.append(part)
        inner = _keys(schema).get(part)
        if not (isinstance(inner, type) and issubclass(inner, Section)):
            break
        schema = inner
    key, reason = ".".join(path), problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if unknown:
        close = difflib.get_close_matches(path[-1], _keys(schema), 1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        return f"'{key}' is not a setting of experiment={experiment}.{hint}\nValid: {', '.join(_keys(schema))}"
    if problem["type"] == "missing":
        return f"experiment={experiment} needs a value for {key}"
    return f"{key}={problem['input']}: {reason}" if key else reason
