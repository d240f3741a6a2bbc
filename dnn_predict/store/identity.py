"""A run's identity: a hash of what decides its numbers, behind a readable name."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def run_id(config: Mapping[str, Any], fingerprint: str, method_version: int) -> str:
    parts = [config["experiment"], config["data"]["name"], config["dict"]["name"], config.get("frac")]
    name = "-".join(re.sub(r"[^\w.]+", "_", str(part), flags=re.ASCII).strip("_.")[:30] for part in parts if part)
    return f"{name}-s{config['seed']}-{digest([config, fingerprint, method_version])}"


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as the dotted keys that users type."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def as_text(value: Any) -> str:
    """As it would be typed in an override."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":")).replace('"', "")
