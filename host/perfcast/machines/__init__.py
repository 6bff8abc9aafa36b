"""Reaching machines, and putting the agent on them."""
