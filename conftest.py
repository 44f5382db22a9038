"""Settings for every test and, under --nbval, every notebook."""

import os
import tempfile

# One thread, as in a worker: the tuned path is the one that is tested, and a busy machine does not
# stall it.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Where a test asks for two, the idle one must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from apn_lab.system import paths  # noqa: E402


def pytest_configure(config):
    if not hasattr(
        config, "workerinput"
    ):  # parallel workers inherit one folder, and so share their training
        output = tempfile.TemporaryDirectory(prefix="apn-tests-")
        config.add_cleanup(output.cleanup)
        os.environ["APN_OUTPUT"] = output.name
    # nbval injects no parameters, so the notebooks read these. They train from nothing, away from
    # results/.
    os.environ.setdefault("APN_PROFILE", "quick")
    os.environ.setdefault("APN_DATA", str(paths.SHIPPED_MNIST))
    os.environ.pop("APN_SCHEDULER", None)
    os.environ["PYTHONPATH"] = paths.python_path()
    config.option.nbval_current_env = True
