// What `audit` said when an export was made. A bundle's own report has no audit.

function auditView() {
  const { answers, checks, findings, finding_count, remarks, figures } = report.audit;
  const verdictChip = (verdict) =>
    chip(verdict === "holds" ? true : verdict === "fails" ? false : null, verdict);
  const showFinding = ({ run: number, step, message }) => {
    const run = report.runs[number - 1];
    return make(
      "li",
      run && [link(run.href(step), run.name, step && `, step ${step}`), ": "],
      message,
    );
  };
  const unlisted = finding_count - findings.length;
  return {
    title: "Audit",
    element: [
      make("div.heading", make("h1", "Audit")),
      card(
        "Questions",
        answers.map((answer) =>
          make("p", verdictChip(answer.verdict), " ", make("b", answer.wording), " ", answer.text),
        ),
      ),
      card(
        formatCount(finding_count, "finding"),
        findings.length && paged(make("ul"), findings, showFinding),
        unlisted > 0 &&
          make(
            "p.dim",
            `And ${formatNumber(unlisted)} more of the same kinds, which the table does not mark.`,
          ),
      ),
      card("Figures", fieldList(figures)),
      card(
        "Checks of the story",
        checks.map((check) =>
          make(
            "p",
            verdictChip(check.verdict),
            " ",
            check.description,
            " ",
            make("span.dim", check.counts),
          ),
        ),
      ),
      card("Remarks", remarks.length && paged(make("ul"), remarks, showFinding)),
      make(
        "p.dim",
        make("code", "stillframe audit"),
        " checks more: claims, a folder’s checksums, and the text in screenshots.",
      ),
    ],
  };
}
