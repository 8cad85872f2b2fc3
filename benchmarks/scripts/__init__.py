"""The programs that are timed. Each runs in a process of its own and ends by printing a line of JSON."""
