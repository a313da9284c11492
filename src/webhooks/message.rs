//! What a receiver gets, as Standard Webhooks specifies it.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::access::{Happening, TargetId};
use crate::api::AuditRecord;
use crate::ledger::AuditEntry;

pub(super) fn body(record: AuditEntry) -> String {
    let (action, time, text) = (record.action.clone(), record.recorded_at, sentence(&record));
    json!({"type": action, "timestamp": time, "data": AuditRecord::from(record), "text": text})
        .to_string()
}

/// Of the ID, the timestamp and the body.
pub(super) fn signature(key: &hmac::Key, parts: [&str; 3]) -> String {
    format!(
        "v1,{}",
        BASE64_STANDARD.encode(hmac::sign(key, parts.join(".").as_bytes()))
    )
}

/// Whatever a chat service could take for a mention, a link or markup becomes a character that looks
/// like it. The record itself has the exact text.
fn defused(text: &str) -> String {
    let mut characters = text.chars().peekable();
    let each = std::iter::from_fn(|| {
        let (this, next) = (
            characters.next()?,
            characters.peek().copied().unwrap_or(' '),
        );
        Some(match this {
            '.' | '\u{3002}' | '\u{ff0e}' if !next.is_whitespace() => '\u{2024}',
            ':' if next == '/' => '\u{a789}',
            // Their full-width forms.
            '<' | '>' | '&' | '@' | '#' | '[' | ']' | '`' | '*' | '~' | '|' | '\\' => {
                char::from_u32(this as u32 + 0xfee0).unwrap_or(' ')
            }
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => ' ',
            _ if this.is_control() => ' ',
            _ => this,
        })
    });
    each.collect()
}

fn sentence(record: &AuditEntry) -> String {
    let shown =
        |text: &Option<String>, otherwise: &str| defused(text.as_deref().unwrap_or(otherwise));
    let target = record
        .address
        .as_deref()
        .and_then(|id| TargetId::parse(id).ok());
    let on = target
        .map(|id| format!(" on {}", defused(&id.described())))
        .unwrap_or_default();
    let (actor, user, level) = (
        defused(&record.actor),
        shown(&record.user_name, ""),
        shown(&record.level, ""),
    );
    let request = format!("{user}'s request for {level}{on}");
    let granted = record
        .expires_at()
        .map(|end| format!(", and has it until {}", end.format("%F %H:%M UTC")));
    let granted = granted.unwrap_or_default();
    let id = shown(&record.set_name, "");
    let what = match Happening::named(&record.action) {
        Some(Happening::Requested) => {
            format!("{user} asked for {level}{on} in request {id}{granted}")
        }
        Some(Happening::Approved) if granted.is_empty() => {
            format!("{actor} approved {request}, which needs more approvals")
        }
        Some(Happening::Approved) => {
            format!("{user} was approved by {actor} for {level}{on}{granted}")
        }
        Some(Happening::Denied) => format!("{actor} denied {request}"),
        Some(Happening::Withdrawn) => format!("{actor} withdrew {request}"),
        Some(Happening::Lapsed | Happening::Failed | Happening::Ended) => {
            format!("{request} has {}", record.action)
        }
        Some(Happening::Raised | Happening::Lowered) => {
            let (before, after) = (
                shown(&record.level_before, "none"),
                shown(&record.level_after, "none"),
            );
            format!(
                "{actor} {} {user}{on} from {before} to {after}",
                record.action
            )
        }
        _ => {
            let group = record
                .group_name
                .as_ref()
                .map(|name| format!(" in group {}", defused(name)));
            let subject = Vec::from_iter([level, user].into_iter().filter(|word| !word.is_empty()))
                .join(" for ");
            let subject = format!(" {subject}{on}{}", group.unwrap_or_default());
            format!(
                "{actor} recorded {}{}",
                defused(&record.action),
                subject.replace("  ", " ").trim_end()
            )
        }
    };
    match &record.reason {
        Some(reason) => format!("{what}: {}", defused(reason)),
        None => what + ".",
    }
}
