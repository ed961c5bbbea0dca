#!/bin/sh
# Print nothing here: stdout carries the protocol.
# -I keeps a mounted working folder and a stray PYTHONPATH from shadowing our modules.
exec python -I -m mcp_app "$@"
