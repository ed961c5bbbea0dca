"""Benchmarks. docs/performance.md explains them."""
