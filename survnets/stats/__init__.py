"""The classical analyses."""
