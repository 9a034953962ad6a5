"""Audit a job's training data, training only its listener to do so."""

from typing import NamedTuple

from raygen.cluster.connection.session import Cluster
from raygen.config import Job
from raygen.errors import Refused
from raygen.pipeline.model import ModelBuilder
from raygen.pipeline.seeds import job_of_seed
from raygen.tasks.records.checking import audit as records
from raygen.tasks.records.checking.audit import ALTERATIONS, AttributeAudit
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.grounding.support import Support
from raygen.tasks.records.table.splits import Split
from raygen.tasks.records.training.corpus import Corpus
from raygen.tasks.steps import load_trained

__all__ = ["ALTERATIONS", "Audit", "audit"]


class Audit(NamedTuple):
    findings: dict[str, AttributeAudit]  # by attribute
    support: Support | None  # None with `data.grounded: false`


def audit(job: Job, cluster: Cluster) -> Audit:
    if job.task != "records":
        raise Refused(f"the audit is for records, and this job is for {job.task}")
    job = job_of_seed(job, job.seeds[0]) if job.seeds else job
    builder = ModelBuilder(job, cluster, overwrite=True)  # the model folder is not touched
    job = builder.job  # with the texts of its teacher, if it has one
    assert job.data is not None
    step = builder.plan.parts["listener"]
    listener = load_trained(builder.executor.run(step))
    corpus = Corpus.load(builder.executor.run(step.needs[0]))
    training = Split.read(job.data.train, job.data).with_only(list(corpus.codec.table.attributes))
    held_out = [(values, text) for values, texts in corpus.references for text in texts]
    findings = records.audit(
        SlotClassifier(corpus.codec, listener), training, held_out, seed=job.seed
    )
    return Audit(findings, corpus.support)
