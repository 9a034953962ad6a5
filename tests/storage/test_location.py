import traceback
from pathlib import Path

import pytest

from raygen.errors import Refused
from raygen.storage.location import Location


@pytest.fixture(params=["local", "s3", "gcs"])
def folder(request, tmp_path):
    return (
        Location.of(tmp_path)
        if request.param == "local"
        else request.getfixturevalue(request.param)
    )


def test_names_are_taken_as_typed(folder):
    names = sorted(["a b", "100%", "a%20b", "why?", "a*", "#1", "é+ü", "a@b:c", "x.gz"])
    for name in names:
        (folder / name / name).write_bytes(name.encode())
    assert [child.name for child in folder.children()] == names
    for child in folder.children():
        (file,) = Location.of(child.uri).children()
        assert file.read_bytes() == child.name.encode()
        assert file.parent == child


def test_write_replace_and_delete(folder):
    file, neighbour = folder / "a" / "b.json", folder / "ab"
    assert not file.exists()
    assert file.parent.children() == []
    neighbour.write_bytes(b"")
    file.write_json({"n": 1})
    file.write_json({"n": "é"})
    assert file.read_json() == {"n": "é"}
    assert file.parent.children() == [file]
    for _ in range(2):
        file.parent.delete()
    assert folder.children() == [neighbour]


def test_deleting_a_link_leaves_what_it_points_to(tmp_path):
    kept = Location.of(tmp_path / "real" / "file")
    kept.write_bytes(b"x")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    Location.of(tmp_path / "link").delete()
    assert kept.exists()
    assert not (tmp_path / "link").is_symlink()


def test_local_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location.of("~old?a=b.csv").path == str(tmp_path / "~old?a=b.csv")
    assert Location.of("~/a").path == str(Path.home() / "a")
    assert Location.of((tmp_path / "a b").as_uri()) == Location.of("a b/")


def test_a_uri_keeps_its_options():
    location = Location.of("gs://bucket/a/?scheme=http") / "b?.csv"
    assert location.uri == "gs://bucket/a/b?.csv?scheme=http"
    assert (location.path, location.name) == ("bucket/a/b?.csv", "b?.csv")
    assert location.parent.parent.parent == Location.of("gs://bucket/?scheme=http")


def test_an_endpoint_needs_no_region(s3, s3_endpoint, monkeypatch):
    (s3 / "a").write_bytes(b"x")
    assert Location.of(f"{s3}/a?endpoint_override={s3_endpoint}&scheme=http").read_bytes() == b"x"
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{s3_endpoint}")
    assert Location.of(f"{s3}/a").read_bytes() == b"x"


@pytest.mark.parametrize("secret", ["hunter2", "hun/ter+2", "hun%2Fter2", "hun@ter2", "hun?ter 2#"])
def test_keys_in_a_uri_work_and_are_never_shown(s3, secret):
    file = Location.of(s3.uri.replace("://", f"://KEY:{secret}@")) / "a"
    file.write_bytes(b"x")
    assert (s3 / "a").read_bytes() == b"x"
    assert str(file) == f"{s3}/a"
    with pytest.raises(Refused, match="options") as refusal:
        Location.of(f"{file.uri}&not an option=1").exists()
    assert secret not in repr(file) + "".join(traceback.format_exception(refusal.value))


def test_another_scheme_is_refused():
    with pytest.raises(Refused, match="s3:// or gs://"):
        Location.of("ftp://localhost/a.csv").exists()
