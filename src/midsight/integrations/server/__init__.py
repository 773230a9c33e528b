"""Reranking and answers over HTTP. `app.create_app` builds it, and `listen.serve` runs it."""
