"""Prints the report of a retest."""

from collections.abc import Iterator

from stillframe._core.evidence.analysis.statistics import PairedTest, Rate
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.replay.retest.report import Retest, Score
from stillframe.cli.output import show, show_table
from stillframe.display import format_duration

_HEADINGS = (
    "MODEL",
    "DEVICE",
    "AGREED",
    "RIGHT",
    "ERRORS",
    "NOISE",
    "COMMONEST FAILURE",
    "TOKENS",
    "TIME",
)
_MAX_EXAMPLES = 5
_MAX_PAIRS = 6


def show_report(report: Retest) -> None:
    """Print the table, how to read it, the comparisons, and then the details of each model."""
    show_table([_HEADINGS, *(_table_row(row, report.noise_floor) for row in report.models)])
    show()
    for line in (*_legend_lines(report), *_comparison_lines(report)):
        show(line)
    for row in report.models:
        show(f"\n{row.model}: stored as {', '.join(row.stored)}")
        for line in _detail_lines(row):
            show(f"  {line}")
    if report.resumable:
        show("\nThe same command asks again only where there was an error. --fresh starts over.")


def _table_row(row: Score, floor: Rate | None) -> tuple[object, ...]:
    rates = {"floor": floor, "own": row.wavered}
    has_tokens = row.input_tokens is not None and row.output_tokens is not None
    return (
        row.model,
        row.device and one_line(row.device, 24),
        row.agreement,
        row.right,
        row.errors,
        ", ".join(f"{name} {rate.rate:.0%}" for name, rate in rates.items() if rate) or None,
        next((f"{kind} ({times})" for kind, times in row.failures.items()), None),
        f"{row.input_tokens:,} + {row.output_tokens:,}" if has_tokens else None,
        format_duration(row.seconds),
    )


def _legend_lines(report: Retest) -> Iterator[str]:
    if report.run_count > 1:
        yield f"{report.run_count:,} runs. In brackets: the 95% Wilson interval, clustered by run."
    else:
        yield "1 run. In brackets: the 95% Wilson interval, which holds for this run alone."
    if sources := sorted({source for row in report.models for source in row.right_by}):
        yield f"Right is by {' and '.join(sources)}."
    else:
        yield "Right is not known: it takes a run that passed its checks, or --labels."
    if report.noise_floor:
        yield f"Noise floor: asked again, the recorded model differed in {report.noise_floor}."
    else:
        yield "No noise floor: the recorded model was not asked again."
    if report.skipped:
        yield f"Left out, for holding no prompts: {one_line(', '.join(report.skipped))}."
    if report.resumed:
        yield f"{count(report.resumed, 'answer')} came from an earlier, unfinished try."


def _comparison_lines(report: Retest) -> Iterator[str]:
    pairs = report.comparisons
    if len(pairs) > _MAX_PAIRS:  # Twenty models make 190.
        pairs = [pair for pair in pairs if pair.first == pairs[0].first]
        yield f"Each is compared with {pairs[0].first}. --json has every pair."
    for pair in pairs:
        yield _describe_test(pair.first, pair.second, pair.agreed, "agreed")
        if pair.right and pair.right != pair.agreed:
            yield _describe_test(pair.first, pair.second, pair.right, "was right")
    for row in report.models:
        noise = row.against_noise
        if noise and row.failures:
            p = f"(p = {noise.p:.2g})"
            if noise.differ and noise.only_first > noise.only_second:
                yield f"{row.model} differs from the recording by more than noise {p}."
            else:
                yield f"What {row.model} did differently cannot be told from noise {p}."


def _describe_test(first: str, second: str, test: PairedTest, verb: str) -> str:
    figures = f"where only one {verb}: {test.only_first} to {test.only_second}, p = {test.p:.2g}"
    if not test.differ:
        return f"The data cannot tell {first} and {second} apart ({figures})."
    direction = "more" if test.only_first > test.only_second else "less"
    return f"{first} {verb} {direction} often than {second} ({figures})."


def _detail_lines(row: Score) -> Iterator[str]:
    for example in row.examples[:_MAX_EXAMPLES]:
        detail = one_line(example.detail, 200)
        yield f"{example.run} step {example.step}, {example.kind}: {detail}"
    more = row.decisions - row.agreed - _MAX_EXAMPLES
    if more > 0:
        yield f"and {more:,} more"
    if row.wavered:
        yield f"Its own noise: repeats differed from its first answer in {row.wavered}."
    if row.free_text:
        yield f"Not scored: {count(row.free_text, 'answer')} where the recording has free text."
    if row.unanswered:
        yield f"Not scored: {count(row.unanswered, 'answer')} where the recording has none."
    for reason, times in row.not_askable.items():
        yield f"Not askable, and in no score: {count(times, 'prompt')} where {reason}."
    for what, times in row.lost.items():
        yield f"Not carried over, in {count(times, 'prompt')}: {what}."
