"""The base of every settings section, and the value types that sections share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dnn_predict.errors import InputError


def _tidy(number: float) -> float:
    """Hydra's `range(0.1,1,0.1)` yields 0.30000000000000004, which must be the same run as 0.3."""
    return float(f"{number:.12g}")


Number = Annotated[float, Field(strict=True), AfterValidator(_tidy)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(gt=0, le=1)]
Probability = Annotated[Number, Field(ge=0, lt=1)]
Count = Annotated[int, Field(strict=True, gt=0)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Precision = Literal["auto", "float32", "bfloat16"]
type PerLayer[T] = T | list[T]


def per_layer[T](key: str, value: T | list[T], layers: int) -> list[T]:
    """One value for each layer, from a single value or a list."""
    if not isinstance(value, list):
        return [value] * layers
    if len(value) != layers:
        raise InputError(f"{key} lists {len(value)} values for {layers} layers; give one value, or one for each")
    return value


def collapse[T](values: list[T]) -> T | list[T]:
    """The reverse of `per_layer`, so that `[0.1,0.1]` and `0.1` are the same run."""
    return values[0] if len(set(values)) == 1 else values


class Section(BaseModel):
    """A group of settings. An option is off when it defaults to None, False, 0 or [] and is left there."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def identity(self) -> dict[str, Any]:
        """What decides a run's numbers. Options that are off are left out, so a new one orphans no run."""
        decisive = {}
        for key, field in type(self).model_fields.items():
            value, key = getattr(self, key), field.alias or key
            if isinstance(value, Section):
                if inner := value.identity():
                    decisive[key] = inner
            elif field.default or value != field.default:
                decisive[key] = value
        return decisive
