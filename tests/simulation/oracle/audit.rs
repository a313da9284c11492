//! The audit trail must account for every move that Juju saw from the gateway.

use super::grant::Move;
use super::{Breach, Limit, Oracle};
use crate::estate::site_named;
use crate::history::Site;
use crate::http::AuditRecord;

/// One record may stand for several steps in one direction.
fn accounts_for(record: &AuditRecord, site: Site, moved: &Move) -> bool {
    let (after, is_raise) = (
        site.rank(record.after.as_deref()),
        moved.after > moved.before,
    );
    match &*record.action {
        "revoked" | "offboarded" => moved.was_hidden && !is_raise,
        _ if record.time < moved.step_began => false,
        // Which call brought a late change about, the gateway cannot tell.
        "raised" | "lowered" | "observed" if moved.is_late => true,
        "raised" => is_raise && after >= moved.after,
        // On Juju 4 a revoke stores the level below the one that it names, even if that is a raise.
        "lowered" if moved.was_hidden && after == moved.after => true,
        "lowered" => !is_raise && after <= moved.after,
        _ => false,
    }
}

impl Oracle {
    pub fn judge_audit_trail(&mut self, trail: &[AuditRecord]) {
        let keyed = Vec::from_iter(trail.iter().filter_map(|record| {
            let (site, _) = site_named(record.target_id.as_deref()?)?;
            Some((self.estate.find_key(site, record.user.as_deref()?)?, record))
        }));
        for key in self.keys(|_| true) {
            let is_open = self.grants[&key].is_pending();
            for moved in std::mem::take(&mut self.grant(key).moves) {
                let mut records = keyed.iter().filter(|(one, _)| *one == key);
                if records.any(|(_, record)| accounts_for(record, key.0, &moved)) {
                    continue;
                }
                let unknowable = match moved.is_confirmed {
                    true => None,
                    false if moved.was_hidden => Some(Limit::HiddenGrant),
                    false => is_open.then_some(Limit::RevokeRefused),
                };
                let excuse = moved.excuse.or(unknowable);
                if excuse.is_none() {
                    let records = keyed.iter().filter(|(one, _)| *one == key);
                    let records = Vec::from_iter(records.map(|(_, one)| (&one.action, &one.after)));
                    let Move { before, after, .. } = moved;
                    self.log(format!("    {before} -> {after} is not in {records:?}"));
                }
                self.object(Breach::MoveNotAudited, key, excuse);
            }
        }
    }
}
