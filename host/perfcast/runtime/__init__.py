"""Predict a program's runtime on a target from its runs on a host."""

from perfcast.runtime.model import Model, load_model
from perfcast.runtime.search import search_subsets
from perfcast.runtime.training import train

__all__ = ["Model", "load_model", "search_subsets", "train"]
