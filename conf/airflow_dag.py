"""Trodden's night as an Airflow 3 DAG. Trodden has an environment of its own, so it runs as a command.

The news goes to the URLs of [notify]. With none, it is only printed in the task's log.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

TRODDEN = "/opt/trodden/bin/trodden"
SITE = "/srv/shop"  # the folder with trodden.toml

with DAG(
    "trodden",
    schedule="30 2 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,  # one run catches up on any number of days
    max_active_runs=1,
):
    BashOperator(
        task_id="run",
        bash_command=f"{TRODDEN} run --notify --time-limit 4h",
        cwd=SITE,
        execution_timeout=timedelta(hours=5),  # after Trodden's own limit, which leaves it time to say so
        retries=2,  # a run is safe to repeat, and the same failure is told once a day
        retry_delay=timedelta(minutes=10),
    )
