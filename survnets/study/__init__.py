"""Cross-validated comparison, the leakage audit, and the folder that holds the results."""
