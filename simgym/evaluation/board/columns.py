"""The columns of a board."""

from simgym.evaluation.board.model import Metric

_LOST = "The percentage that the translation lacks of the {} in both source and reference. Found by rules."
MEASURED = {
    metric.key: metric
    for metric in (
        Metric("ter", "TER", "error", 2, "Edits to reach the reference, per 100 of its words. Lower is better."),
        Metric("lag_s", "lag_s", "latency", 2, "Seconds from an ideal interpreter's onset to the real one."),
        Metric("al_sec", "al_sec", "latency", 2, "The action-space paper's Average Lagging, in seconds."),
        Metric("al", "AL", "latency", 2, "Average Lagging, in source words."),
        Metric("laal", "LAAL", "latency", 2, "Length-adaptive Average Lagging, in source words."),
        Metric("backlog_mean_s", "Backlog (s)", "latency", 2, "Speech still queued when a sentence starts."),
        Metric("lost_numbers", "Numbers lost (%)", "loss", 1, _LOST.format("numbers")),
        Metric("lost_names", "Names lost (%)", "loss", 1, _LOST.format("names")),
        Metric("lost_negations", "Negations lost (%)", "loss", 1, _LOST.format("negations")),
    )
}
"""Those that no scorer gives."""
_LABELS = {"bleu": "BLEU", "chrf": "chrF", "bertscore": "BERTScore", "comet": "COMET", "comet-kiwi": "COMET-KIWI"}
_LABELS["bleu_lc"] = "BLEU (uncased)"


def scorer_column(key: str, signature: str, maximum: float, *, of_corpus: bool, held_out: bool) -> Metric:
    description = "Of the whole corpus." if of_corpus else "The mean over sentences."
    return Metric(key, _LABELS.get(key, key), "quality", 2 if maximum > 1 else 4, description, signature, held_out)
