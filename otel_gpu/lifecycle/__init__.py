"""One run of tracing: its start, flushes, forks and exit."""
