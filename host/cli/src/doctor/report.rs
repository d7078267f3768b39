//! The findings, for people and for scripts.

use std::fmt;

use serde_json::{Value, json};

use super::check::{Check, Outcome};
use super::remedy::Problem;

pub struct Finding {
    pub check: Check,
    /// Whether it decides the exit status.
    pub is_required: bool,
    pub outcome: Outcome,
}

/// The widths are fixed so that each can be shown as soon as its job ends.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:9}  {:13}  ", self.check.kind(), self.check.name())?;
        let Problem { reason, fix } = match &self.outcome {
            Ok(checked) => return write!(f, "ok  {checked}"),
            Err(problem) => problem,
        };
        write!(f, "NO  {reason}")?;
        let more =
            [("for", self.check.purpose()), ("fix", Some(&fix.command)), ("", fix.note.as_deref())];
        more.into_iter()
            .filter_map(|(label, text)| Some((label, text?)))
            .try_for_each(|(label, text)| write!(f, "\n{label:>28}  {text}"))
    }
}

pub fn passes(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.outcome.is_ok() || !finding.is_required)
}

/// What follows the findings' own lines. `ignored` are the user's variables that no job had.
pub fn summary(findings: &[Finding], ignored: &[String]) -> String {
    let working = findings.iter().filter(|finding| finding.outcome.is_ok()).count();
    let mut text = format!("\n{working} of {} work on this machine.", findings.len());
    if working < findings.len() && passes(findings) {
        text += " Jobs that do not use the others need none of these fixes.";
    }
    if !ignored.is_empty() {
        text += &format!("\nThe checks ran without {}.", ignored.join(", "));
    }
    text
}

pub fn json(findings: &[Finding], ignored: &[String]) -> String {
    let entry = |finding: &Finding| -> Value {
        let problem = finding.outcome.as_ref().err();
        json!({
            "name": finding.check.name(),
            "kind": finding.check.kind(),
            "required": finding.is_required,
            "ok": problem.is_none(),
            "detail": finding.outcome.as_ref().unwrap_or_else(|problem| &problem.reason),
            "fix": problem.map(|it| &it.fix.command),
            "note": problem.and_then(|it| it.fix.note.as_ref()),
        })
    };
    let checks = Vec::from_iter(findings.iter().map(entry));
    format!(
        "{:#}",
        json!({ "version": 1, "ok": passes(findings), "checks": checks, "ignored": ignored })
    )
}
