"""Predict a program's runtime on a target from its runs on a host."""

from perfcast.runtime.search import search_subsets

__all__ = ["search_subsets"]
