"""Python as on a node of its own, for mrjob's `python_bin`.

It has Trodden's dependencies but not Trodden, and it cannot open the driver's `private` folder. With
`fail_first`, the first attempt of each phase's first task does all its work and then fails.
"""

import os
import runpy
import sys
import sysconfig


def command(private, fail_first=False):
    libraries = sysconfig.get_path("purelib")
    return [sys.executable, "-S", "-P", __file__, libraries, str(private), str(fail_first)]


def main():
    _, libraries, private, fail_first, *sys.argv = sys.argv
    sys.path.append(libraries)

    def keep_out(event, arguments):
        if event == "open" and str(arguments[0]).startswith(private):
            raise RuntimeError(f"a task opened the driver's file {arguments[0]}")

    sys.addaudithook(keep_out)
    if fail_first == "True" and os.environ["mapreduce_task_attempt_id"].endswith("_000000_0"):  # noqa: SIM112
        fail_after_the_work()
    runpy.run_path(sys.argv[0], run_name="__main__")


def fail_after_the_work():
    from mrjob.job import MRJob

    execute = MRJob.execute

    def execute_and_fail(job):
        execute(job)
        job.stdout.flush()
        raise RuntimeError("failed on purpose, with everything written")

    MRJob.execute = execute_and_fail


if __name__ == "__main__":
    main()
