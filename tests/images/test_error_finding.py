import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.error_finding import Judged, auroc_by_row


def answers(seed, rows=400):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, 4))
    return special.softmax(1.5 * logits, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_summaries_match_their_references():
    probabilities, actual = answers(0)
    doubt, is_wrong = scores.entropy(probabilities).round(1), probabilities.argmax(axis=1) != actual
    summary = Judged.of(probabilities, actual, doubt).summary()
    assert summary["error_auroc"] == pytest.approx(roc_auc_score(is_wrong, doubt))
    assert summary["ece"] == pytest.approx(scores.ece(probabilities, actual))
    assert summary["welch_t"] == pytest.approx(stats.ttest_ind(doubt[is_wrong], doubt[~is_wrong], equal_var=False)[0])


def test_the_rows_give_the_aurocs_sampling_error():
    by_row = [
        auroc_by_row(scores.entropy(each), scores.is_correct(each, actual)) for each, actual in map(answers, range(200))
    ]
    assert np.mean(stats.sem(by_row, axis=1)) == pytest.approx(np.mean(by_row, axis=1).std(), rel=0.15)


def test_without_errors_there_is_no_auroc_and_no_t():
    summary = Judged.of(np.eye(3), np.arange(3), np.zeros(3)).summary()
    assert summary["accuracy"] == 1 and np.isnan(summary["error_auroc"]) and np.isnan(summary["welch_t"])
