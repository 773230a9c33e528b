"""A reply over documents that were encoded apart (PINE, arXiv 2407.01100; APE, 2502.05431)."""

from dataclasses import replace

import numpy as np

from midsight.core.errors import InputError
from midsight.core.model import Request
from midsight.core.prompt import Message, Prompt
from midsight.engine.decoding import Generation
from midsight.engine.isolated import IsolatedDocuments
from midsight.engine.memory import Memory
from midsight.engine.tokens import Tokens
from midsight.engine.workspace import check_window


def begin_apart(
    isolated: IsolatedDocuments, tokens: Tokens, request: Request
) -> tuple[Memory, Generation]:
    """The keys of the request's documents, and a generation that goes on after the longest.

    Documents are laid out in sorted order, so that their order cannot change a single bit.
    """
    if request.steering or request.scaling:
        raise InputError("The fix blind cannot be stacked with steer or channel.")
    text, spans = request.message.text, request.message.spans
    before, after = text[: spans[0][0]], text[spans[-1][1] :]
    place = (len(before), len(before) + 1)
    frame = tokens.encode(Message(f"{before}x{after}", request.message.system, (place,)))
    start, stop = frame.spans[0]
    # Each document ends with its own line break, as for the scorer `heads`, whose keys it shares.
    stop += frame.ids[stop:-1][:1] == tokens.plain("\n")
    prefix, suffix = tuple(frame.ids[:start]), frame.ids[stop:]
    if not suffix:
        raise InputError("The fix blind needs a template with some text after {documents}.")
    encoded = [tuple(tokens.plain(text[a:b] + "\n")) for a, b in spans]
    ordered = sorted(zip(encoded, request.offsets or [0.0] * len(spans), strict=True))
    documents, offsets = zip(*ordered, strict=True)
    position = len(prefix) + max(map(len, documents))
    check_window(position + len(suffix), isolated.window)
    memory, cells = isolated.lay_out(prefix, documents, isolated.layers, lasting=True)
    ids = [*prefix, *(token for document in documents for token in document), *suffix]
    # Every document lies next to the question, so together they get the weight of one.
    shares = tuple((offsets - np.logaddexp.reduce(offsets)).tolist())
    return memory, Generation(
        Prompt(frame.text, ids, cells, (0, 0)),
        replace(request, offsets=shares),
        cells=np.arange(len(memory)),
        overlap=len(memory) - position,
    )
