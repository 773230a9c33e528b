"""The local engine and the HTTP endpoint. Only this package imports torch or transformers."""
