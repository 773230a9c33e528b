"""The store with resume, and the execution of a study into it."""
