"""Parametric survival distributions, each written once."""
