"""A head turns a network's outputs into a loss and into curves."""
