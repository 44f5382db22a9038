"""Moved. This stays until its last user has switched."""

from apn_lab.studies.questions.runs import *  # noqa: F403
