"""`-r emr`: Hadoop Streaming steps on one Amazon EMR cluster for the whole night."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from mrjob.emr import EMRJobRunner
from mrjob.step import StepFailedException

from clickstream.errors import TroddenError, UsageError
from mr.runtime.cluster.base import ClusterRunner
from mr.runtime.signals import undisturbed

log = logging.getLogger("trodden")

# EMR 6.0 has no Python 3.11, and mrjob would make the roles from policies that AWS is retiring.
_OUTDATED_DEFAULTS = {"release_label": "emr-6.0.0", "iam_service_role": None, "iam_instance_profile": None}
# EMR's own last resort, for a driver that is killed outright.
_IDLE_SECONDS = 1800
_AWS_ERRORS = (Boto3Error, BotoCoreError, ClientError)


class EmrRunner(ClusterRunner, EMRJobRunner):  # type: ignore[misc]
    _steps_ended = False

    def _cmdenv(self) -> dict[str, str]:
        """boto3 does not ask an instance for its region."""
        return {"AWS_DEFAULT_REGION": self._opts["region"], **super()._cmdenv()}

    def _set_cloud_tmp_dir(self) -> None:
        raise ValueError("the emr runner needs cloud_tmp_dir, a folder on S3")

    def _default_step_output_dir(self) -> str:
        """Steps pass on little, and mrjob would leave it on the HDFS of a cluster that may live on."""
        return f"{self._cloud_tmp_dir}step-output"

    def _wait_for_s3_eventual_consistency(self) -> None:
        """S3 has been strongly consistent since 2020."""

    def _run(self) -> None:
        try:
            super()._run()
        except StepFailedException:
            self._steps_ended = True
            raise TroddenError(self._why_it_failed()) from None

    def _why_it_failed(self) -> str:
        step = self.make_emr_client().describe_step(ClusterId=self._cluster_id, StepId=self._step_ids[-1])
        status, cluster = step["Step"]["Status"], self._describe_cluster()
        reasons = [
            *status.get("FailureDetails", {}).values(),
            cluster["Status"].get("StateChangeReason", {}).get("Message"),
            f"the logs are in {self._s3_log_dir()}" if cluster.get("LogUri") else None,
        ]
        headline = f"step {self._step_ids[-1]} on EMR cluster {self._cluster_id} is {status['State']}:"
        return "\n  ".join([headline, *filter(None, reasons)])

    def _cleanup_job(self) -> None:
        """On a cluster that was given, a step would outlive the run."""
        if self._step_ids and not self._steps_ended:
            try:
                self.make_emr_client().cancel_steps(
                    ClusterId=self._cluster_id,
                    StepIds=self._step_ids[-1:],
                    StepCancellationOption="SEND_INTERRUPT",
                )
            except _AWS_ERRORS as error:
                log.warning("step %s may still be running: %s", self._step_ids[-1], error)


class _Launcher(EmrRunner):
    """A runner with no job. It owns the cluster that it starts, and that cluster's bootstrap files."""

    started: str | None = None

    def start(self) -> None:
        if missing := [name for name, default in _OUTDATED_DEFAULTS.items() if self._opts[name] == default]:
            raise UsageError(f"mrjob.conf: the emr runner needs cluster_id, or else {' and '.join(missing)}")
        self._add_bootstrap_files_for_upload()
        self._upload_local_files()
        request = self._request()
        with undisturbed():  # or a cluster could start whose id nobody has
            self.started = self.make_emr_client().run_job_flow(**request)["JobFlowId"]
        log.info("started EMR cluster %s", self.started)

    def stop(self) -> None:
        with undisturbed():
            try:
                if self.started:
                    self.make_emr_client().terminate_job_flows(JobFlowIds=[self.started])
                    log.info("shut down EMR cluster %s", self.started)
            except _AWS_ERRORS as error:
                raise TroddenError(f"EMR cluster {self.started} is STILL RUNNING: {error}") from error
            finally:
                self.cleanup()

    def _request(self) -> dict[str, Any]:
        request: dict[str, Any] = self._cluster_kwargs()
        request["Instances"]["KeepJobFlowAliveWhenNoSteps"] = True
        request.setdefault("AutoTerminationPolicy", {"IdleTimeout": _IDLE_SECONDS})
        # mrjob adds tags afterwards, which is too late for the policies that depend on them.
        tags = [{"Key": key, "Value": _tag_text(value)} for key, value in self._opts["tags"].items()]
        request["Tags"] = [*request.get("Tags", []), *tags]
        return request


@contextmanager
def emr_cluster(conf_paths: list[str] | None) -> Iterator[str]:
    """The id of the cluster that mrjob.conf names, or of a new one that is shut down whatever happens."""
    try:
        launcher = _Launcher(conf_paths=conf_paths, label="trodden", pool_clusters=False)
        try:
            if not launcher.get_cluster_id():
                launcher.start()
            yield launcher.started or launcher.get_cluster_id()
        finally:
            launcher.stop()
    except _AWS_ERRORS as error:
        raise TroddenError(f"AWS: {error}") from error


def _tag_text(value: object) -> str:
    """YAML reads an unquoted true as a boolean."""
    return str(value).lower() if isinstance(value, bool) else str(value)
