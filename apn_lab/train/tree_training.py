"""Moved. This stays until its last user has switched."""

from apn_lab.studies.catalogue import TreeObjective as TreeObjective
