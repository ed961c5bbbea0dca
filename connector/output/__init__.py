"""Formatting tool results so that they stay within their size limit."""
