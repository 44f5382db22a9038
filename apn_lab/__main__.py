"""Start the command line.

The libraries make many objects that live to the end. Python's search for garbage among them, at the
start and again at the exit, would take a good part of a short command's time.
"""

import gc

gc.disable()
from apn_lab.cli.main import main  # noqa: E402

gc.freeze()  # no later search looks at the objects that exist now
gc.enable()
status = main()
gc.freeze()
raise SystemExit(status)
