"""Losses as functions of tensors.

Each file has public functions, which take rows first and check their arguments, and the one
definition behind them. That definition takes rows last, after any other axes, and the heads use it.
"""
