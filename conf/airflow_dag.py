"""Trodden's night as an Airflow 3 DAG. Trodden has an environment of its own, so it runs as a command."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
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
    run = BashOperator(
        task_id="run",
        bash_command=f"{TRODDEN} run",
        cwd=SITE,
        retries=2,  # a run is safe to repeat
        retry_delay=timedelta(minutes=10),
    )
    incidents = BashOperator(
        task_id="fail_on_incidents",
        bash_command=f'{TRODDEN} anomalies --since "$(date -d yesterday +%F)" --fail',
        cwd=SITE,
        trigger_rule="all_done",  # a file that is held back fails the run, which still commits the others
    )
    # A DAG's state is that of its last tasks, so this one keeps a failed run from passing.
    done = EmptyOperator(task_id="done")
    run >> incidents
    [run, incidents] >> done
