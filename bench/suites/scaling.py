"""How the jobs' times change with ten times the rows, and with a second thread."""

from dataclasses import replace
from functools import partial

from measure import duration, figure, slowdown
from suites.jobs import DEPLOYS


def rows(trial):
    with trial.bench.trial(trial.suite, replace(trial.case.options["large"], name=f"{trial.case.name}-large")) as large:
        samples = trial.interleave([large.deploy, trial.deploy])
    yield slowdown(f"{trial.case.name}: ten times the rows", *samples, most=12)


def threads(trial):
    two, one = trial.interleave([partial(trial.deploy, "--threads", n) for n in (2, 1)])
    yield figure(f"{trial.case.name}: two against one", duration(two.seconds), duration(one.seconds), one.seconds / two.seconds, least=1.7)


def cases(scale):
    for job in DEPLOYS:
        yield replace(job(scale), name=f"{job.__name__}-rows", measure=rows, options={"large": job(10 * scale)})
        yield replace(job(scale), name=f"{job.__name__}-threads", measure=threads)
