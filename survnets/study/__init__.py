"""Cross-validated comparison, and the folder that holds its results."""
