"""An evaluation's work as jobs: what travels to the workers, and whether they are all set up alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from simgym.core.errors import SimgymError
from simgym.core.talk import Talk
from simgym.core.trace import Trace
from simgym.evaluation.player import Job, Setup
from simgym.evaluation.talks import remainder
from simgym.policies import trained_policy
from simgym.policies.learned import weights_file
from simgym.runtime.parcels import Parcel, pack_code, pack_file

_BATCHES_A_JOB = 4
"""A batch thins out as its job ends, so short jobs are slow; long ones leave workers idle at the end of a run."""


def jobs_left(
    job: Job, talks: Sequence[Talk], done: Mapping[int, Trace], workers: int, batch_size: int, *, on_ray: bool
) -> list[Job]:
    """Copies of `job` that share out what is not `done`. A talk is never split: each sentence needs the one before."""
    pending = [remainder(talk, done) for talk in talks if talk[-1].index not in done]
    if not pending:
        return []
    size = math.ceil(len(pending) / workers)
    if on_ray:
        size = math.ceil(size / math.ceil(size / (_BATCHES_A_JOB * batch_size)))
    jobs = []
    for start in range(0, len(pending), size):
        rests, after = zip(*pending[start : start + size], strict=True)
        jobs.append(replace(job, sentences=list(chain(*rests)), after=list(chain(*after))))
    return jobs


def pack_policy(policy: str) -> Parcel:
    if not (trained := trained_policy(policy)):
        return pack_code(policy)
    parcel = pack_file(weights_file(trained[0]))
    return replace(parcel, spec=parcel.spec + policy.removeprefix(trained[0]))


def check_setup(found: Setup, expected: Setup) -> None:
    if found != expected:
        raise SimgymError(
            f"A worker has simgym {found.version} and the translator {found.translator}, but this run has simgym "
            f"{expected.version} and {expected.translator}. Give every node the same release, model and kind of device."
        )
