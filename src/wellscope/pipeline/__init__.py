"""Orchestration: the order of the stages, the executor, the cache and progress."""
