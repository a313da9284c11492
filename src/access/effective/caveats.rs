//! What an answer about access cannot know.

use super::question::{Question, spelled};
use super::span::Span;
use crate::access::{
    Capabilities, ControllerName, GrantId, Kind, Path, TargetId, Time, UserName, spelled_enum,
};

spelled_enum! {
    Doubt {
        BeforeHistory = "before-history",
        NotScanned = "not-scanned",
        PartlyScanned = "partly-scanned",
        HiddenGrants = "hidden-grants",
        Unverified = "unverified",
        InheritanceUnknown = "inheritance-unknown",
    }
}

spelled_enum! {
    /// What no scan of a controller can see. `docs/ownership.md` has the whole list.
    BlindSpot {
        ExternalUsers = "external-users",
        DisabledUsers = "disabled-users",
        ProviderGroups = "provider-groups",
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
    pub last_at: Time,
    pub left_some_unread: bool,
    pub blind_spot: Option<BlindSpot>,
}

impl BlindSpot {
    pub fn of(capabilities: Capabilities) -> Self {
        match (capabilities.has_groups, capabilities.hides_disabled_users) {
            (true, _) => Self::ProviderGroups,
            (false, true) => Self::DisabledUsers,
            (false, false) => Self::ExternalUsers,
        }
    }

    fn remark(self, name: &ControllerName, question: &Question) -> Option<(Doubt, String)> {
        let is_local = question.user.as_ref().is_some_and(UserName::is_local);
        let may_be_cut = question
            .kind
            .is_none_or(|kind| matches!(kind, Kind::Offer | Kind::Cloud));
        let (code, unseen) = match self {
            Self::ProviderGroups if is_local => return None,
            Self::ExternalUsers if is_local && !may_be_cut => return None,
            Self::ProviderGroups => (
                Doubt::InheritanceUnknown,
                "who is in the identity provider's groups, so what they get is missing",
            ),
            Self::DisabledUsers => (
                Doubt::HiddenGrants,
                "disabled users' grants, nor what everyone@external has on offers and clouds, so \
                 such access may be missing",
            ),
            Self::ExternalUsers => (
                Doubt::HiddenGrants,
                "external users' access to the controller, nor always all users of an offer or \
                 cloud, so such access may be missing",
            ),
        };
        Some((code, format!("Controller {name} does not list {unseen}.")))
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

/// `controllers` are those that are configured, and that the token reaches.
pub fn caveats(
    question: &Question,
    known_since: Time,
    controllers: &[ControllerName],
    scans: &[Scanned],
) -> Vec<Caveat> {
    let starts_before = |time: Time| question.window.from < time.timestamp_millis();
    let mut caveats = Vec::from_iter(starts_before(known_since).then(|| Caveat {
        id: String::new(),
        code: Doubt::BeforeHistory,
        detail: format!(
            "History starts at {}. Nothing is known of access before that.",
            spelled(known_since)
        ),
    }));
    let asked = question.controller.as_ref();
    for name in controllers
        .iter()
        .filter(|&name| asked.is_none_or(|asked| asked == name))
    {
        let missing = "Access that was given outside the gateway may be missing";
        let mut remarks = Vec::new();
        match scans.iter().find(|scan| scan.controller == *name) {
            None => {
                let detail = format!("Controller {name} has not been scanned yet. {missing}.");
                remarks.push((Doubt::NotScanned, detail));
            }
            Some(scan) => {
                if starts_before(scan.first_at) {
                    let first = spelled(scan.first_at);
                    let detail = format!(
                        "The first scan on record of controller {name} ended at {first}. \
                         {missing} before that."
                    );
                    remarks.push((Doubt::NotScanned, detail));
                }
                let since_last = Span::new(scan.last_at.timestamp_millis(), None);
                if scan.left_some_unread && question.window.meets(since_last) {
                    let detail = format!(
                        "The last scan could not read all of controller {name}, and the gateway's \
                         log says why. {missing}."
                    );
                    remarks.push((Doubt::PartlyScanned, detail));
                }
                remarks.extend(scan.blind_spot.and_then(|spot| spot.remark(name, question)));
            }
        }
        let id = TargetId {
            controller: name.clone(),
            path: Path::Controller,
        };
        caveats.extend(remarks.into_iter().map(|(code, detail)| Caveat {
            id: id.to_string(),
            code,
            detail,
        }));
    }
    caveats
}
