"""Users' files and public sets, read into rows."""
