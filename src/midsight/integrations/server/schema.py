"""The bodies of requests and replies. Unknown fields of a request are ignored."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator, with_config
from typing_extensions import TypedDict

# Bare names only: a fix's options can name a model, and a request must not load one.
_STEP = "(none|weigh|blind|focus|reorder|steer)"
_FIX = rf"^{_STEP}(\+{_STEP}){{0,2}}$"
_EXAMPLE: dict[str, Any] = {
    "query": "Which river flows through the town?",
    "documents": ["Winters are long and dry.", "The river Olm flows through the town."],
}


@with_config(ConfigDict(extra="allow"))
class DocumentFields(TypedDict, total=False):
    """The model reads `title` and `text`. Other fields come back as they were sent."""

    text: str
    title: str | None
    date: str | None


class DocumentsRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    query: str = Field(validation_alias=AliasChoices("query", "question"), min_length=1)
    documents: list[str | DocumentFields] = Field(fail_fast=True)
    rank_fields: Annotated[list[str], Field(max_length=32)] | None = Field(
        None, description="The fields of each document to read, in place of title and text."
    )
    model: str | None = Field(None, description="Ignored: the server has one model.")


class RerankRequest(DocumentsRequest):
    top_n: int | None = Field(
        None,
        ge=0,
        validation_alias=AliasChoices("top_n", "top_k"),
        description="How many results. 0 or none means all.",
    )
    max_tokens_per_doc: int | None = Field(None, ge=1, description="Read no more of a document.")
    return_documents: bool | None = Field(None, description="False leaves the documents out.")
    texts: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="In place of documents, for the reply that TEI gives."
    )

    @model_validator(mode="before")
    @classmethod
    def _texts_are_documents(cls, body: Any) -> Any:
        if not isinstance(body, dict) or "texts" not in body:
            return body
        return body | ({"texts": None} if "documents" in body else {"documents": body["texts"]})


class AnswerRequest(DocumentsRequest):
    fix: str | None = Field(None, pattern=_FIX, description="The default is the server's fix.")
    max_new_tokens: int | None = Field(
        None, ge=1, validation_alias=AliasChoices("max_new_tokens", "max_tokens")
    )
    budget: int | None = Field(None, ge=1, description="The most tokens of documents to read.")
    stream: bool | None = Field(None, description="Send server-sent events as the text grows.")


class Usage(BaseModel):
    total_tokens: int = Field(description="In the query and the documents.")


class Result(BaseModel):
    index: int = Field(description="Into the request's documents, from 0.")
    relevance_score: float = Field(ge=0, le=1, description="Comparable across requests.")
    document: dict[str, Any] | None = None


class BareResult(BaseModel):
    index: int
    score: float = Field(ge=0, le=1)


class Meta(BaseModel):
    warnings: list[str]


class RerankReply(BaseModel):
    id: str
    model: str
    scorer: str
    results: list[Result] = Field(description="Best first.")
    usage: Usage
    meta: Meta


class AnswerReply(BaseModel):
    id: str
    model: str
    text: str
    sources: list[int] = Field(description="Indices of the documents read, in slot order.")
    dropped: list[int]
    fix: str
    scorer: str | None
    finished: bool = Field(description="False when the token limit cut the text short.")
    usage: Usage


class Health(BaseModel):
    status: str
    requests: int = Field(description="In hand, running or waiting.")
    cached_bytes: int


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the cure.")
