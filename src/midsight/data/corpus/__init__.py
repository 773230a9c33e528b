"""From a folder of documents to questions."""
