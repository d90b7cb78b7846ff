"""From bytes to a table of numbers, text and dates, and back. It knows nothing of survival."""
