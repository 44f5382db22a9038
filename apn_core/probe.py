"""TEMPORARY"""

from apn_lab.measure.probe import *  # noqa: F403
