"""Run from the top of the checkout, as in ``python -m benchmarks.speed``.

With ``BENCHMARK_TINY=1`` in the environment, every benchmark runs on sizes so small that its
figures mean nothing. ``make benchmark-check`` does that, to show that they all still work.
"""
