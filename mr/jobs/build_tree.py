"""Job: from events to the context tree, in the three steps of DECT, section 2.3.

Each step writes what it makes into the store, and hands the next one the files' names. What is stored
already enters at its own step, so a new `window` cuts no session and counts no n-gram.
"""

from mrjob.step import MRStep

from mr.runtime.job import Job
from mr.steps.batch_sessions import BatchSessions
from mr.steps.count_ngrams import CountNgrams
from mr.steps.messages import Result, Task
from mr.steps.slide_windows import SlideWindows
from mr.steps.spec import TreeSpec


class BuildTree(Job[TreeSpec, Task, Result]):
    def steps(self) -> list[MRStep]:
        sessions, ngrams, windows = BatchSessions(self), CountNgrams(self), SlideWindows(self)
        return [
            MRStep(mapper=sessions.mapper, reducer=sessions.reducer),
            MRStep(mapper=ngrams.mapper, reducer=ngrams.reducer),
            MRStep(reducer=windows.reducer),
        ]


if __name__ == "__main__":
    BuildTree.run()
