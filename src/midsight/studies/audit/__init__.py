"""The audit: move the gold through the slots, give a verdict, and compare the fixes."""
