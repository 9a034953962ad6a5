import pytest

from raygen.pipeline.evaluate import evaluate
from raygen.storage.tables import read_table


@pytest.mark.slow
def test_eight_challenge_entries_get_their_official_scores(public_data, with_java):
    folder = public_data / "e2e-systems"
    official = read_table(folder / "official_scores.tsv").to_pylist()
    systems = [str(folder / f"{row['label']}.tsv") for row in official]
    results = evaluate(systems, str(public_data / "e2e" / "testset_w_refs.csv"))
    assert len(results) == 8
    for row, result in zip(official, results, strict=True):
        assert (result.counts["inputs"], result.counts["references"]) == (630, 4693)
        for name in ("BLEU", "METEOR", "ROUGE_L"):
            assert result.scores[name.lower()] == pytest.approx(100 * float(row[name]), abs=0.02)
        for name in ("NIST", "CIDEr"):
            assert result.scores[name.lower()] == pytest.approx(float(row[name]), abs=0.005)
