from pathlib import Path

import pytest

from raygen.config import load_job
from raygen.errors import Refused

JOB = "task: records\ndata: {train: train.csv, target: text}\noutput: runs/shop\n"


@pytest.fixture
def job_file(tmp_path):
    (tmp_path / "jobs").mkdir()
    file = tmp_path / "jobs" / "job.yaml"
    file.write_text(JOB)
    return file


def test_paths_are_relative_to_the_file_or_in_overrides_to_the_current_folder(
    job_file, monkeypatch
):
    monkeypatch.chdir(job_file.parent.parent)
    job = load_job(job_file)
    assert job.data.train == str(job_file.parent / "train.csv")
    assert job.output == str(job_file.parent / "runs/shop")
    job = load_job(job_file, ["data.root=data", "output=007", "data.dev=dev.csv"])
    assert job.data.train == str(Path.cwd() / "data/train.csv")
    assert job.data.dev == str(Path.cwd() / "dev.csv")
    assert job.output == str(Path.cwd() / "007")


def test_a_root_can_be_a_uri_with_options(job_file):
    job = load_job(job_file, ["data.root=s3://bucket/shop/?region=eu-west-1"])
    assert job.data.train == "s3://bucket/shop/train.csv?region=eu-west-1"


def test_overrides_are_yaml(job_file):
    job = load_job(
        job_file,
        [
            "systems=[base, greedy]",
            "speaker.learning_rate=1e-3",
            "tune.space.speaker.width=[8, 16]",
        ],
    )
    assert [system.name for system in job.systems] == ["base", "greedy"]
    assert job.speaker.learning_rate == 0.001
    assert job.tune.space == {"speaker.width": [8, 16]}


def test_a_file_saved_on_windows_reads_the_same(job_file):
    plain = load_job(job_file)
    job_file.write_bytes(b"\xef\xbb\xbf" + JOB.replace("\n", "\r\n").encode())
    assert load_job(job_file) == plain


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("speakr.width=3", "unknown key 'speakr'; did you mean 'speaker'"),
        ("decode.lamda=0.3", "decode: unknown key 'lamda'; did you mean 'lambda'"),
        ("decode.lambda=2", "decode.lambda: .* less than or equal to 1"),
        ("decode.beam_size=100000", "decode.beam_size: .* 256"),
        ("systems=[base, base]", "two systems are named 'base'"),
        ("systems=[../base]", "systems.0.name"),
        ("output=null", "needs `output`"),
        ("data=null", "needs `data`"),
        ("task=poems", "task: .*records"),
        ("seed", "expected KEY=VALUE"),
        ("output.folder=x", "`output` has no keys"),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(job_file, override, message):
    with pytest.raises(Refused, match=message):
        load_job(job_file, [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"data: [", "not valid YAML"), (b"", "not a job file"), (b"task: caf\xe9", "not valid YAML")],
)
def test_a_file_that_is_not_a_job_is_refused(job_file, content, message):
    job_file.write_bytes(content)
    with pytest.raises(Refused, match=message):
        load_job(job_file)


@pytest.mark.parametrize("name", ["e2e", "e2e-default", "viggo"])
def test_the_shipped_jobs_load(name):
    assert load_job(Path(__file__).parents[2] / "jobs" / f"{name}.yaml").data.target == "ref"
