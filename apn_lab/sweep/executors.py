"""Moved. This stays until its last user has switched."""

LocalExecutor = int
