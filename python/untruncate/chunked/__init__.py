"""Dask arrays and frames: rows that are visited a chunk at a time and never gathered."""

from untruncate.chunked.source import Chunks, is_chunked

__all__ = ["Chunks", "is_chunked"]
