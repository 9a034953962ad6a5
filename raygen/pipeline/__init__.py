"""Run jobs and commands: what the command line and Python callers use."""
