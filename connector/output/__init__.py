"""Writing results within their size budget."""
