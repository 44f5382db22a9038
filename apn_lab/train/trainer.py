"""Moved. This stays until its last user has switched."""

from apn_lab.train.training import DivergedError as DivergedError
