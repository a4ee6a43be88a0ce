"""How the API and the workers use Celery. A message holds a job's id and only wakes a worker."""

import ssl

import structlog
from celery import Celery

RUN_JOB = "gmie.run_job"
TIMEOUT_SECONDS = 3

log = structlog.get_logger(__name__)


def connect(broker_url: str) -> Celery:
    app = Celery("gmie", broker=broker_url, set_as_current=False)
    app.conf.update(
        task_default_queue="gmie",
        task_ignore_result=True,
        # The sweeper repeats what is lost, so nothing is retried or redelivered, and nothing may hang.
        task_publish_retry=False,
        broker_connection_timeout=TIMEOUT_SECONDS,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        # A busy worker leaves messages to idle ones.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
    )
    if broker_url.startswith("rediss://"):
        # Unless told, Celery accepts any certificate. `ssl_ca_certs` and the like in the URL still count.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return app


def announce(app: Celery, job_id: str) -> bool:
    """False when the broker did not take the message."""
    try:
        app.send_task(RUN_JOB, args=[job_id])
    except Exception as error:
        log.warning("broker unreachable", job_id=job_id, error=str(error))
        return False
    return True
