"""The sentences below the table of a retest: how to read it, and which models differ."""

from collections.abc import Iterator

from stillframe._core.evidence.analysis.statistics import PairedTest
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.decisions.points import MAX_DISTANCE
from stillframe._core.replay.retest.report import Retest, Score

_MAX_PAIRS = 6


def legend_lines(report: Retest) -> Iterator[str]:
    if report.run_count > 1:
        yield f"{report.run_count:,} runs. In brackets: the 95% Wilson interval, clustered by run."
    else:
        yield "1 run. In brackets: the 95% Wilson interval, which holds for this run alone."
    if sources := sorted({source for row in report.models for source in row.right_by}):
        yield f"Right is by {' and '.join(sources)}."
    elif any(row.agreement for row in report.models):
        yield "Right is not known: it takes a run that passed its checks, or --labels."
    if any(row.progress and row.progress.undecided for row in report.models):
        yield (
            "An undecided run has no wrong step, but one that was not checked. "
            "The interval allows for either outcome."
        )
    if report.noise_floor:
        yield f"Noise floor: asked again, the recorded model differed in {report.noise_floor}."
    else:
        yield "No noise floor: the recorded model was not asked again."
    if report.skipped:
        yield f"Left out, for holding no prompts: {one_line(', '.join(report.skipped))}."


def comparison_lines(report: Retest) -> Iterator[str]:
    pairs = report.comparisons
    if len(pairs) > 1:
        yield f"Each p is corrected for the {len(pairs)} pairs of models, by Holm's method."
    if len(pairs) > _MAX_PAIRS:  # Twenty models make 190.
        pairs = [pair for pair in pairs if pair.first == pairs[0].first]
        yield f"Each is compared with {pairs[0].first}. --json has every pair."
    for pair in pairs:
        yield describe_test(pair.first, pair.second, pair.agreed, "agreed")
        if pair.right and pair.right != pair.agreed:
            yield describe_test(pair.first, pair.second, pair.right, "was right")
    for row in report.models:
        noise = row.against_noise
        if noise and row.failures:
            p = f"(p = {noise.p_corrected:.2g})"
            if noise.differ and noise.only_first > noise.only_second:
                yield f"{row.model} differs from the recording by more than noise {p}."
            else:
                yield f"What {row.model} did differently cannot be told from noise {p}."


def describe_test(first: str, second: str, test: PairedTest, verb: str) -> str:
    wins = f"{test.only_first} to {test.only_second}"
    figures = f"where only one {verb}: {wins}, p = {test.p_corrected:.2g}"
    if not test.differ:
        return f"The data cannot tell {first} and {second} apart ({figures})."
    direction = "more" if test.only_first > test.only_second else "less"
    return f"{first} {verb} {direction} often than {second} ({figures})."


def scoring_lines(row: Score) -> Iterator[str]:
    """What one model's rates leave out, and what they rest on."""
    final = row.final_answers
    if final.agreed or final.differed or final.not_compared:
        yield (
            f"Final answers: {final.agreed:,} agreed, {final.differed:,} differed, "
            f"{final.not_compared:,} not compared."
        )
    if row.not_compared:
        hint = "" if row.judge else " --judge URL has a model compare wording."
        yield f"Not compared, and in no rate: {count(row.not_compared, 'answer')}.{hint}"
    if row.judge:
        yield f"Model-labelled, by the judge {row.judge}: {count(row.model_labelled, 'answer')}."
    if row.by_distance:
        yield (
            f"No recorded box told what the coordinates of {count(row.by_distance, 'answer')} hit. "
            f"There, points within {MAX_DISTANCE} pixels agree."
        )
    if row.unreadable:
        yield (
            f"Not scored: {count(row.unreadable, 'answer')} where stillframe cannot read the "
            "recorded one."
        )
    if row.free_text:
        yield f"Not scored: {count(row.free_text, 'answer')} where the recording has free text."
    if row.unanswered:
        yield f"Not scored: {count(row.unanswered, 'answer')} where the recording has none."
    for reason, times in row.not_askable.items():
        yield f"Not askable, and in no score: {count(times, 'prompt')} where {reason}."
    for what, times in row.lost.items():
        yield f"Not carried over, in {count(times, 'prompt')}: {what}."
