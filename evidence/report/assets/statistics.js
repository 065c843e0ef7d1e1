// Rates with 95% intervals. A test holds these to evidence/analysis/statistics.py, which has the reasons.

const Z = 1.9599639845400536;
const WORST_CLUSTERS = 3;

function wilsonBounds(rate, trials) {
  const weight = Z ** 2 / trials;
  const centre = (rate + weight / 2) / (1 + weight);
  const margin = Math.sqrt(weight * rate * (1 - rate) + weight ** 2 / 4) / (1 + weight);
  return { low: rate ? centre - margin : 0, high: rate < 1 ? centre + margin : 1 };
}

function wilsonRate(successes, trials) {
  return trials
    ? { successes, trials, rate: successes / trials, ...wilsonBounds(successes / trials, trials) }
    : null;
}

/** Each cluster is [successes, trials], such as the attempts at one task. */
function clusteredRate(clusters) {
  clusters = clusters.filter(([, tried]) => tried);
  if (clusters.some(([, tried]) => tried > 1)) return conservativeRate(clusters);
  return wilsonRate(sum(clusters.map(([won]) => won)), clusters.length);
}

function conservativeRate(clusters) {
  clusters = clusters.filter(([, tried]) => tried);
  const successes = sum(clusters.map(([won]) => won));
  const trials = sum(clusters.map(([, tried]) => tried));
  if (!trials) return null;
  const rate = successes / trials;
  const fewest = trials ** 2 / sum(clusters.map(([, tried]) => tried ** 2));
  if (successes === 0 || successes === trials) {
    const bound = Math.min(wilsonBounds(1, fewest).low, 0.05 ** (1 / fewest));
    return { successes, trials, rate, low: successes ? bound : 0, high: successes ? 1 : 1 - bound };
  }
  const squares = sum(clusters.map(([won, tried]) => (won - rate * tried) ** 2));
  const freedom = clusters.length - 1;
  const robust =
    (((freedom + 1) / Math.max(freedom, 1)) * squares) / trials ** 2 / (rate * (1 - rate));
  const seen = Math.min(Math.max(robust, 1 / trials), 1 / fewest);
  const effective = (freedom + WORST_CLUSTERS) / (freedom * seen + WORST_CLUSTERS / fewest);
  const { low } = wilsonBounds(Math.max(rate - 0.5 / effective, 0), effective);
  const { high } = wilsonBounds(Math.min(rate + 0.5 / effective, 1), effective);
  return { successes, trials, rate, low, high };
}

/** The share of all these runs that passed, as `audit` gives it. Null if none has a verdict. */
function passRate(runs) {
  if (runs.every((run) => run.outcome.passed === null)) return null;
  const [ids, texts] = ["task_id", "task"].map(
    (name) => new Set(runs.map((run) => run.row[name] ?? null)),
  );
  const isByText = !texts.has(null) && 2 * texts.size <= ids.size;
  const tasks = groupBy(runs, (run) => asText(isByText ? run.row.task : run.row.task_id) || run);
  const counts = [...tasks.values()].map((tries) => [
    tries.filter((run) => run.outcome.passed).length,
    tries.length,
  ]);
  return counts.length === 1 ? wilsonRate(...counts[0]) : clusteredRate(counts);
}

function median(numbers) {
  const sorted = [...numbers].sort((first, second) => first - second);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const formatShare = (rate) => `${formatNumber(rate.successes)} of ${formatNumber(rate.trials)}`;
const formatInterval = (rate) => `${formatPercent(rate.low)} to ${formatPercent(rate.high)}`;
