"""The executor for a Dask cluster. Each thread of each Dask worker is one slot."""

import time
import uuid
from concurrent.futures import Future

from apn_lab.sweep.jobs import Job, Listener, Outcome, run_in_process

try:
    from distributed import Client, get_worker
except ImportError as error:
    raise ValueError('SCHEDULER needs Dask: pip install -e ".[cluster]"') from error

CONNECT_SECONDS = 10


def run_on_worker(job: Job, topic: str) -> Outcome:
    """Dask cannot stop a task, so this one watches its own state and ends its process when nobody wants it."""
    worker = get_worker()
    key = worker.get_current_task()

    def cancelled() -> bool:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled"

    return run_in_process(job, lambda message: worker.log_event(topic, message), cancelled)


class DaskExecutor:
    """Records and weights come back over the connection. Dask hands a lost worker's job to another."""

    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"no Dask scheduler answers at {address}: {error}") from error
        self.pool = self.client.get_executor(pure=False)
        self.threads, self.counted = 0, -float("inf")

    def slots(self) -> int:
        if time.monotonic() - self.counted > 1:
            try:
                self.threads, self.counted = sum(self.client.nthreads().values()), time.monotonic()
            except Exception as error:  # Dask raises several kinds, some of them bare
                raise OSError(f"lost the Dask scheduler at {self.address}; finished runs are kept") from error
        return self.threads

    def submit(self, job: Job, listen: Listener) -> "Future[Outcome]":
        topic = f"apn-{uuid.uuid4().hex}"
        self.client.subscribe_topic(topic, lambda event: listen(event[1]))
        return self.pool.submit(run_on_worker, job, topic)

    def close(self) -> None:
        self.client.close()
