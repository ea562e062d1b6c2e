"""RQ's queues, worked off by its own forking worker."""

import os
import unittest

from redis import Redis
from rq import Queue, Retry, Worker
from rq.job import JobStatus


class Jobs(unittest.TestCase):
    def setUp(self) -> None:
        self.redis = Redis.from_url(os.environ["REDIS_URL"])
        self.addCleanup(self.redis.close)
        self.redis.flushall()
        self.queue = Queue(connection=self.redis)

    def work(self) -> None:
        Worker([self.queue], connection=self.redis).work(burst=True)

    def test_a_job_runs_after_the_one_that_it_depends_on(self) -> None:
        first = self.queue.enqueue("math.sqrt", 16)
        second = self.queue.enqueue("math.factorial", 5, depends_on=first)
        self.assertEqual(second.get_status(), JobStatus.DEFERRED)

        self.work()

        self.assertEqual([first.return_value(), second.return_value()], [4, 120])
        self.assertEqual(self.queue.finished_job_registry.count, 2)

    def test_a_failing_job_is_retried_and_then_set_aside(self) -> None:
        job = self.queue.enqueue("math.sqrt", -1, retry=Retry(max=2))

        self.work()

        job.refresh()
        self.assertEqual((job.get_status(), job.retries_left), (JobStatus.FAILED, 0))
        self.assertEqual(self.queue.failed_job_registry.get_job_ids(), [job.id])
