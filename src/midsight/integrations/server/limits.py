"""What a request may ask of the server. Each limit is a `--max-*` flag of `midsight serve`."""

from dataclasses import dataclass, field
from typing import Any


def _limit(default: int, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Limits:
    body_bytes: int = _limit(2 << 20, "bytes in a request's body")
    documents: int = _limit(500, "documents in a request")
    tokens: int = _limit(32_768, "tokens in the query and all documents together")
    query_tokens: int = _limit(512, "tokens in the query")
    answer_tokens: int = _limit(512, "tokens in an answer")
    queue: int = _limit(64, "requests in hand, running or waiting")
    upload_seconds: float = _limit(30, "seconds for a request's body to arrive")
