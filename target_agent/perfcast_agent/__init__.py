"""The agent: runs programs on a machine and streams what it measured."""
