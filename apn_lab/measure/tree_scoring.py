"""Moved. This stays until its last user has switched."""

from apn_lab.studies.digit_trees.scores import *  # noqa: F403
