"""How many documents to send, and with which fix."""
