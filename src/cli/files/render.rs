//! Printing plans: for a terminal, for a program, or for a pull request.

use std::collections::BTreeMap;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::answers::{Claim, ClaimChange, Movement, Planned};
use crate::cli::plain;
use crate::cli::remote::Notice;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
}

/// The marks are those that a `diff` block colours.
#[derive(Clone, Copy)]
enum Mark {
    Added,
    Ended,
    Changed,
    Caution,
    Remark,
}

type Line = (Mark, String);

#[derive(Default, Serialize)]
struct Total {
    add: usize,
    change: usize,
    end: usize,
    /// Levels that move in Juju.
    levels: usize,
    skipped: usize,
}

impl Mark {
    fn sign(self) -> char {
        match self {
            Self::Added => '+',
            Self::Ended => '-',
            Self::Changed => '~',
            Self::Caution => '!',
            Self::Remark => '#',
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Added => AnsiColor::Green.on_default(),
            Self::Ended => AnsiColor::Red.on_default(),
            Self::Changed => AnsiColor::Yellow.on_default(),
            Self::Caution => AnsiColor::Magenta.on_default(),
            Self::Remark => Style::new().dimmed(),
        }
    }
}

pub(super) fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

fn described(claim: &Claim) -> String {
    let parts = [
        (" until ", &claim.expires_at),
        (" then ", &claim.then),
        (" via ", &claim.via.group),
        (" on ", &claim.via.pattern),
    ];
    let parts = parts.map(|(word, value)| value.as_ref().map(|value| format!("{word}{value}")));
    let reason = claim.reason.as_ref().map(|reason| format!(" ({reason})"));
    claim.access.clone() + &String::from_iter(parts.into_iter().chain([reason]).flatten())
}

fn grant_line(
    id: &str,
    width: usize,
    claim: Option<&ClaimChange>,
    movement: Option<&Movement>,
) -> Line {
    let (before, after) = claim.map_or((None, None), |one| {
        (one.before.as_ref(), one.after.as_ref())
    });
    let (mark, claim) = match (before.map(described), after.map(described)) {
        (None, Some(after)) => (Mark::Added, after),
        (Some(before), None) => (Mark::Ended, before),
        (Some(before), Some(after)) => (Mark::Changed, format!("{before} -> {after}")),
        (None, None) => (Mark::Changed, "the claim stays".into()),
    };
    let level = |level: &Option<String>| level.clone().unwrap_or("none".into());
    let in_juju = movement.map_or("no change".into(), |one| {
        format!("{} -> {}", level(&one.before), level(&one.after))
    });
    (mark, format!("{id:width$}  {claim}; in Juju: {in_juju}"))
}

fn lines(plan: &Planned) -> Vec<Line> {
    let mut lines = vec![(Mark::Remark, format!("{}, as {}", plan.file, plan.manager))];
    if !plan.has_changes() {
        lines.push((Mark::Remark, "no changes".into()));
    } else if plan.changes_document {
        lines.push((Mark::Changed, "the set's document changes".into()));
        for one in &plan.patterns {
            lines.push((
                Mark::Remark,
                format!(
                    "{} matches {}",
                    one.pattern,
                    counted(one.targets.len(), "target")
                ),
            ));
            lines.extend(
                one.targets
                    .iter()
                    .map(|id| (Mark::Remark, format!("  {id}"))),
            );
        }
    }
    let mut grants = BTreeMap::<&str, (_, _)>::new();
    for claim in &plan.claims {
        grants.entry(&claim.id).or_default().0 = Some(claim);
    }
    for movement in &plan.changes {
        grants.entry(&movement.id).or_default().1 = Some(movement);
    }
    let width = grants.keys().map(|id| id.len()).max().unwrap_or_default();
    lines.extend(
        grants
            .iter()
            .map(|(id, &(claim, movement))| grant_line(id, width, claim, movement)),
    );
    let notice = |word: &str, Notice { id, code, detail }: &Notice| {
        (Mark::Caution, format!("{word} {id} ({code}): {detail}"))
    };
    lines.extend(plan.skipped.iter().map(|one| notice("skips", one)));
    // What is said of a grant that stays as it is would be said at every plan.
    let warnings = plan.warnings.iter().filter(|one| {
        grants.contains_key(one.id.as_str())
            || ![
                "already-held",
                "higher-access-remains",
                "inherited-access-remains",
            ]
            .contains(&one.code.as_str())
    });
    lines.extend(warnings.map(|one| notice("warning for", one)));
    lines.extend(plan.consents.iter().map(|one| {
        let verb = if one.given { "uses" } else { "needs" };
        (
            Mark::Caution,
            format!("{verb} {}: {}", one.flag, one.detail),
        )
    }));
    lines
}

impl Total {
    fn of(plans: &[&Planned]) -> Self {
        let mut total = Self::default();
        for claim in plans.iter().flat_map(|plan| &plan.claims) {
            match (&claim.before, &claim.after) {
                (None, _) => total.add += 1,
                (_, None) => total.end += 1,
                _ => total.change += 1,
            }
        }
        total.levels = plans.iter().map(|plan| plan.changes.len()).sum();
        total.skipped = plans.iter().map(|plan| plan.skipped.len()).sum();
        total
    }

    fn sentence(&self, has_changes: bool) -> String {
        let Self {
            add,
            change,
            end,
            levels,
            skipped,
        } = *self;
        let skipped = (skipped > 0).then(|| format!(" {skipped} skipped."));
        let changes = match has_changes {
            true => format!(
                "Plan: {add} to add, {change} to change, {end} to end, and {} to move in Juju.",
                counted(levels, "level")
            ),
            false => "No changes.".into(),
        };
        changes + &skipped.unwrap_or_default()
    }
}

pub(super) fn print(format: Format, plans: &[&Planned]) -> anyhow::Result<()> {
    let (total, has_changes) = (
        Total::of(plans),
        plans.iter().any(|plan| plan.has_changes()),
    );
    let (mut text, bold) = (String::new(), Style::new().bold());
    match format {
        Format::Json => {
            let all =
                serde_json::json!({"has_changes": has_changes, "total": total, "sets": plans});
            text = format!("{all:#}\n");
        }
        Format::Text => {
            for plan in plans {
                text += &format!("{bold}set {}{bold:#}\n", plan.set);
                for (mark, line) in lines(plan) {
                    let (style, sign) = (mark.style(), mark.sign());
                    text += &format!("  {style}{sign} {}{style:#}\n", plain(&line));
                }
                text += "\n";
            }
            text += &format!("{bold}{}{bold:#}\n", total.sentence(has_changes));
        }
        Format::Markdown => {
            // Inside a fence, nothing is markup, a link or a mention. No line can close it, since
            // each starts with a mark.
            for plan in plans {
                text += &format!("### Set `{}`\n\n```diff\n", plan.set);
                for (mark, line) in lines(plan) {
                    text += &format!("{} {}\n", mark.sign(), plain(&line));
                }
                text += "```\n\n";
            }
            text += &format!("**{}**\n", total.sentence(has_changes));
        }
    }
    // It drops the colours unless this is a terminal that wants them.
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}
