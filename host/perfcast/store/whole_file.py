from perfcast.whole_file import whole_file

__all__ = ["whole_file"]
