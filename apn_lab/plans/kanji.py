"""Moved. This stays until its last user has switched."""

from apn_lab.studies.kanji.runs import *  # noqa: F403
