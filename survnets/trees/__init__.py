"""Survival trees and forests, on numba kernels."""
