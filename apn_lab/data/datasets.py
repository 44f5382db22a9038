"""Moved. This stays until its last user has switched."""

from apn_lab.studies.questions.images import *  # noqa: F403
