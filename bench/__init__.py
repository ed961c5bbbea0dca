"""Benchmarks. docs/benchmarks.md explains them."""
