"""What a night asks of EMR, with conf/mrjob.conf as its settings."""

import json
import signal

import pytest
from botocore.exceptions import ClientError

from clickstream.errors import TroddenError, UsageError
from mr.runtime.runners import open_runner
from mr.runtime.settings import RunnerSettings
from storage import filesystems
from storage.store import Store
from tests.hadoop.fixtures import EXAMPLE_CONF, write_emr_conf
from tests.hadoop.probe_job import Probe

IAM_ACTION_OF_S3_CALL = {"HeadBucket": "ListBucket", "ListObjects": "ListBucket", "HeadObject": "GetObject"}


@pytest.fixture
def night(emr, tmp_path, s3_folder):
    """Runs a night of `jobs` jobs, whose steps do nothing unless a test says otherwise."""
    emr.run_step = lambda _: True

    def run(jobs=1, **options):
        write_emr_conf(tmp_path, s3_folder, **options)
        settings = RunnerSettings(name="emr", conf="mrjob.conf")
        with open_runner(settings, str(tmp_path), lambda *_: None) as runner:
            for _ in range(jobs):
                runner.run(
                    Probe, Store(f"{s3_folder}/trodden/store").preparing(1), "", range(100), reducers=5
                )

    return run


def state(aws, emr):
    """Of the one cluster that has been spoken of."""
    (cluster,) = {
        parameters.get("ClusterId") or parameters["JobFlowIds"][0]
        for parameters in emr.requests("DescribeCluster") + emr.requests("TerminateJobFlows")
    }
    return aws.client("emr").describe_cluster(ClusterId=cluster)["Cluster"]["Status"]["State"]


def test_a_night_starts_one_cluster_and_shuts_it_down(night, aws, emr, s3_folder):
    night(jobs=3)
    (cluster,) = emr.requests("RunJobFlow")
    assert cluster["ReleaseLabel"].startswith("emr-7.")
    assert (cluster["ServiceRole"], cluster["JobFlowRole"]) == ("EMR_DefaultRole_V2", "trodden-node")
    assert {"Key": "for-use-with-amazon-emr-managed-policies", "Value": "true"} in cluster["Tags"]
    assert cluster["AutoTerminationPolicy"] == {"IdleTimeout": 1800}
    assert cluster["Instances"]["KeepJobFlowAliveWhenNoSteps"]
    (bootstrap,) = (action["ScriptBootstrapAction"] for action in cluster["BootstrapActions"])
    assert bootstrap["Path"].endswith("/bootstrap.sh") and bootstrap["Args"][0].endswith(".whl")

    assert len(emr.requests("AddJobFlowSteps")) == 3
    assert [name for service, name, _ in emr.calls if service == "emr"][-1] == "TerminateJobFlows"
    assert state(aws, emr) == "TERMINATED"
    assert filesystems.list_files(s3_folder) == []


def test_a_step_is_a_streaming_job_with_our_partitioning(night, emr):
    night()
    ((step,),) = (request["Steps"] for request in emr.requests("AddJobFlowSteps"))
    assert (step["HadoopJarStep"]["Jar"], step["ActionOnFailure"]) == ("command-runner.jar", "CONTINUE")
    command, *arguments = step["HadoopJarStep"]["Args"]
    assert command == "hadoop-streaming"
    assert set(zip(arguments[::2], arguments[1::2], strict=True)) >= {
        ("-D", "mapreduce.job.reduces=5"),
        ("-D", "mapreduce.input.lineinputformat.linespermap=4"),
        ("-D", "mapreduce.reduce.memory.mb=3072"),
        ("-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"),
        ("-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"),
    }


def test_a_night_with_nothing_to_do_starts_no_cluster(night, emr):
    night(jobs=0)
    assert [name for service, name, _ in emr.calls if service == "emr"] == []


@pytest.mark.parametrize(
    ("step", "raised"),
    [
        (lambda _: False, TroddenError),
        (lambda _: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
        (lambda _: signal.raise_signal(signal.SIGTERM), SystemExit),
    ],
    ids=["failure", "ctrl-c", "sigterm"],
)
def test_the_cluster_is_shut_down_whatever_ends_the_night(night, aws, emr, step, raised):
    emr.run_step = step
    with pytest.raises(raised):
        night(jobs=2)
    assert len(emr.requests("AddJobFlowSteps")) == 1
    assert state(aws, emr) == "TERMINATED"


def test_ctrl_c_while_the_cluster_is_being_requested_does_not_lose_it(night, aws, emr):
    aws.events.register("after-call.emr.RunJobFlow", lambda **_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        night()
    assert emr.requests("AddJobFlowSteps") == []
    assert state(aws, emr) == "TERMINATED"


def test_a_cluster_that_cannot_be_shut_down_is_named(night, aws):
    def deny(**_):
        raise ClientError({"Error": {"Code": "AccessDeniedException"}}, "TerminateJobFlows")

    aws.events.register("before-call.emr.TerminateJobFlows", deny)
    with pytest.raises(TroddenError, match=r"j-\w+ is STILL RUNNING.*AccessDenied"):
        night()


def test_a_given_cluster_stays_up_and_only_our_step_is_cancelled(night, aws, emr):
    instances = {"MasterInstanceType": "m5.xlarge", "SlaveInstanceType": "m5.xlarge", "InstanceCount": 2}
    given = aws.client("emr").run_job_flow(
        Name="given",
        ReleaseLabel="emr-7.13.0",
        Applications=[{"Name": "Hadoop"}],
        Instances=instances | {"KeepJobFlowAliveWhenNoSteps": True},
        ServiceRole="service",
        JobFlowRole="node",
    )["JobFlowId"]
    emr.run_step = lambda _: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        night(cluster_id=given)
    assert len(emr.requests("RunJobFlow")) == 1
    assert [request["ClusterId"] for request in emr.requests("CancelSteps")] == [given]
    assert state(aws, emr) in ("RUNNING", "WAITING")


@pytest.mark.parametrize(
    "option", ["cloud_tmp_dir", "release_label", "iam_service_role", "iam_instance_profile"]
)
def test_mrjobs_outdated_defaults_are_never_used(night, emr, option):
    with pytest.raises(UsageError, match=option):
        night(**{option: None})
    assert emr.requests("RunJobFlow") == []


def test_the_drivers_policy_allows_every_call(night, emr):
    del emr.calls[:]
    night()
    emr.run_step = lambda _: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        night()
    policy = json.loads((EXAMPLE_CONF.parent / "emr" / "driver-policy.json").read_text())
    allowed = {action for statement in policy["Statement"] for action in statement["Action"]}
    made = {
        f"elasticmapreduce:{name}"
        if service == "emr"
        else f"{service}:{IAM_ACTION_OF_S3_CALL.get(name, name)}"
        for service, name, _ in emr.calls
    }
    assert {"elasticmapreduce:CancelSteps", "s3:PutObject"} <= made <= allowed
