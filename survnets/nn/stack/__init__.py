"""The fast engine: many small networks as one. Tensors are (setting, member, width, row)."""
