"""Moved. This stays until its last user has switched."""

from apn_lab.studies.digit_trees.runs import *  # noqa: F403
