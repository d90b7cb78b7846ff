"""Many networks trained as one. Tensors are (setting, member, width, row)."""
