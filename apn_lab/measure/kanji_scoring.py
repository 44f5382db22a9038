"""Moved. This stays until its last user has switched."""

from apn_lab.studies.kanji.scores import *  # noqa: F403
