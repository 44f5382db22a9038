"""TEMPORARY"""

import sys

from apn_lab.system import weights

sys.modules[__name__] = weights
