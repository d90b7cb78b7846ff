"""The command line, which turns keys into calls and prints: the only layer that imports Hydra."""
