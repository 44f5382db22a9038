"""Moved. This stays until its last user has switched."""

from apn_lab.studies.thesis.experiments import *  # noqa: F403
