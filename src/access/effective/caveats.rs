//! What an answer about access cannot know.

use std::collections::BTreeSet;

use super::question::{Question, spelled};
use super::span::Span;
use crate::access::{
    Capabilities, ControllerName, GrantId, Path, TargetId, Time, UserName, spelled_enum,
};

spelled_enum! {
    Doubt {
        BeforeHistory = "before-history",
        NotScanned = "not-scanned",
        PartlyScanned = "partly-scanned",
        ScanOverdue = "scan-overdue",
        NotConfigured = "not-configured",
        NotSuperuser = "not-superuser",
        HiddenGrants = "hidden-grants",
        Unverified = "unverified",
        InheritanceUnknown = "inheritance-unknown",
        EveryoneWithheld = "everyone-withheld",
    }
}

spelled_enum! {
    /// What no scan of a controller can see. `docs/ownership.md` has the whole list.
    BlindSpot {
        ExternalUsers = "external-users",
        DisabledUsers = "disabled-users",
        ProviderGroups = "provider-groups",
        OthersTargets = "others-targets",
    }
}

pub struct Caveat {
    /// A grant or a controller, or empty if it is about the whole answer.
    pub id: String,
    pub code: Doubt,
    pub detail: String,
}

/// The scans that have gone all through one controller.
pub struct Scanned {
    pub controller: ControllerName,
    pub first_at: Time,
    /// From when the next is overdue.
    pub due_at: Time,
    /// For each kind of lapse that bears on the question, from the first one's start to the last one's end.
    pub lapses: Vec<(Doubt, Span)>,
    pub blind_spot: Option<BlindSpot>,
}

/// How well the ledger knows each controller.
pub struct Knowledge {
    pub now: Time,
    pub known_since: Time,
    pub configured: Vec<ControllerName>,
    /// The controllers on which the ledger has targets that it takes to exist.
    pub recorded: Vec<ControllerName>,
    pub scans: Vec<Scanned>,
}

type Remark = (Doubt, String);

impl BlindSpot {
    pub fn of(capabilities: Capabilities) -> Self {
        match (capabilities.has_groups, capabilities.hides_disabled_users) {
            (true, _) => Self::ProviderGroups,
            (false, true) => Self::DisabledUsers,
            (false, false) => Self::ExternalUsers,
        }
    }

    fn remark(self, name: &ControllerName, question: &Question) -> Option<Remark> {
        let is_local = question.user.as_ref().is_some_and(UserName::is_local);
        let (code, unseen) = match self {
            Self::ProviderGroups if is_local => return None,
            Self::ProviderGroups => (
                Doubt::InheritanceUnknown,
                "who is in the identity provider's groups",
            ),
            Self::DisabledUsers => (
                Doubt::HiddenGrants,
                "disabled users' grants, nor what everyone@external has on offers and clouds",
            ),
            Self::ExternalUsers => (
                Doubt::HiddenGrants,
                "external or disabled users' access to the controller, nor always all users of \
                 an offer or cloud",
            ),
            Self::OthersTargets => (
                Doubt::NotSuperuser,
                "its superusers, nor the targets that the gateway's account does not administer",
            ),
        };
        let detail =
            format!("Controller {name} does not list {unseen}, so such access may be missing.");
        Some((code, detail))
    }
}

impl Caveat {
    pub fn unverified(id: GrantId) -> Self {
        Self {
            detail: format!(
                "Juju does not show what {} holds on the {}. The last confirmed level stands for it.",
                id.user,
                id.target.described()
            ),
            id: id.to_string(),
            code: Doubt::Unverified,
        }
    }

    pub fn more_unverified() -> Self {
        Self {
            id: String::new(),
            code: Doubt::Unverified,
            detail: "More grants are unverified. GET /v1/grants?state=unverified lists them."
                .into(),
        }
    }
}

impl Scanned {
    fn remarks(&self, question: &Question, now: Time) -> Vec<Remark> {
        let (name, window) = (&self.controller, question.window);
        let mut remarks = Vec::new();
        if window.from < self.first_at.timestamp_millis() {
            let detail = format!(
                "The first scan on record of controller {name} ended at {}. Access that was \
                 given outside the gateway may be missing before that.",
                spelled(self.first_at)
            );
            remarks.push((Doubt::NotScanned, detail));
        }
        let overdue = Span::new(self.due_at.timestamp_millis(), None);
        let overdue = (self.due_at < now && window.meets(overdue)).then_some(overdue);
        let lapses = self.lapses.iter().copied();
        for (code, span) in lapses.chain(overdue.map(|span| (Doubt::ScanOverdue, span))) {
            let trouble = match code == Doubt::PartlyScanned {
                true => "left something unread",
                false => "were overdue",
            };
            let detail = format!(
                "Between {} and {}, scans of controller {name} {trouble}. Changes that were made \
                 outside the gateway may be missing or dated late.",
                spelled(span.since()),
                span.until().map_or("now".into(), spelled),
            );
            remarks.push((code, detail));
        }
        remarks.extend(self.blind_spot.and_then(|spot| spot.remark(name, question)));
        remarks
    }
}

impl Knowledge {
    pub fn caveats(&self, question: &Question) -> Vec<Caveat> {
        let mut general = Vec::new();
        if question.window.from < self.known_since.timestamp_millis() {
            let start = spelled(self.known_since);
            let detail =
                format!("History starts at {start}. Nothing is known of access before that.");
            general.push((Doubt::BeforeHistory, detail));
        }
        if question.scope.users.is_some() && question.user.is_none() {
            let detail = "This token does not reach everyone@external. Ask about one user to see \
                all that they get from it.";
            general.push((Doubt::EveryoneWithheld, detail.into()));
        }
        let mut remarks = vec![(String::new(), general)];
        let asked = question.controller.as_ref();
        for name in BTreeSet::from_iter(self.configured.iter().chain(&self.recorded)) {
            if question.scope.reaches(name) && asked.is_none_or(|asked| asked == name) {
                let id = TargetId {
                    controller: name.clone(),
                    path: Path::Controller,
                };
                remarks.push((id.to_string(), self.remarks_on(name, question)));
            }
        }
        let caveats = remarks.into_iter().flat_map(|(id, remarks)| {
            remarks.into_iter().map(move |(code, detail)| Caveat {
                id: id.clone(),
                code,
                detail,
            })
        });
        caveats.collect()
    }

    fn remarks_on(&self, name: &ControllerName, question: &Question) -> Vec<Remark> {
        let mut remarks = match self.scans.iter().find(|scan| scan.controller == *name) {
            Some(scan) => scan.remarks(question, self.now),
            None => {
                let detail = format!(
                    "Controller {name} has not been scanned. Access that was given outside the \
                     gateway may be missing."
                );
                vec![(Doubt::NotScanned, detail)]
            }
        };
        if !self.configured.contains(name) {
            let detail = format!(
                "Controller {name} is no longer configured. Its access is listed as it was last seen."
            );
            remarks.push((Doubt::NotConfigured, detail));
        }
        remarks
    }
}
