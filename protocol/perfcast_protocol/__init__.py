"""The wire protocol between perfcast and its agent. It does no I/O."""
