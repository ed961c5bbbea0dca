"""What the tools do: names to ids, filters, ranking, reading, fitting to size and rendering. No MCP, no HTTP."""
