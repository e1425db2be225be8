"""The one loop: while the device learns from a chunk, the host collects the next."""

from collections import deque
from concurrent.futures import Future

from coco_jax.training.collector import Collector, Episode
from coco_jax.training.learners import Learners
from coco_jax.training.monitor import Monitor
from coco_jax.training.programs import Report
from coco_jax.training.schedule import Schedule, Segment
from coco_jax.types import Tree


def run(
    schedule: Schedule, policy: Tree, collector: Collector, learners: Learners, monitor: Monitor
) -> None:
    """Trains to the last step. The acting policy lags by a fixed count, whatever the timing."""
    in_flight: deque[tuple[Segment, list[Episode], Future[Report]]] = deque()
    for segment in schedule:
        chunk, episodes = collector.collect(policy, segment)
        monitor.before_learning(segment)
        in_flight.append((segment, episodes, learners.learn(segment, chunk)))
        while len(in_flight) > (schedule.lag if segment.stop < schedule.last_step else 0):
            learned, episodes, future = in_flight.popleft()
            report = future.result()
            monitor.record(learned, episodes, report)
            policy = report.policy
    monitor.finish()
