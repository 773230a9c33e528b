"""The local model: the only importer of torch and transformers."""
