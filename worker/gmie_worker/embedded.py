"""The child process of `gmie serve`. A byte on standard input wakes it, and the end of the input stops it."""

import os
import signal
import threading

from gmie_service.logs import configure_logging
from gmie_service.settings import Settings


def main() -> None:
    stopping, woken, working = threading.Event(), threading.Event(), threading.Lock()

    def stop(*_: object) -> None:
        stopping.set()
        with working:
            os._exit(0)

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
        stop()

    # Ctrl-C reaches the whole group. The parent first lets requests that wait for a job finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop).start())
    threading.Thread(target=listen, name="gmie-listen", daemon=True).start()

    # Imported late, so that a stop during the seconds that torch takes to load is heard.
    from gmie_worker.chores import Chores
    from gmie_worker.context import Context
    from gmie_worker.job import run_job
    from gmie_worker.sweeper import sweep

    def start(job_id: str) -> None:
        with working:
            if not stopping.is_set():
                run_job(context, job_id)
        chores.wake()

    settings = Settings()
    configure_logging(settings.log_level)
    context = Context.start(settings, stopping)
    chores = Chores(context.registry, settings)
    context.warm()
    while not stopping.is_set():
        if not sweep(context.registry, start):
            if woken.wait(settings.sweep_seconds):
                chores.wake()
            woken.clear()


if __name__ == "__main__":
    main()
