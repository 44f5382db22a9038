"""TEMPORARY"""

import sys

from apn_lab.system import files

sys.modules[__name__] = files
