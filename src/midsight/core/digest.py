"""The hash by which runs, profiles and questions are known again. Stored runs depend on it."""

import hashlib
import json


def digest_of(value: object) -> str:
    """Sixteen hex digits for JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
