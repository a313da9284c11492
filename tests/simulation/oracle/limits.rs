//! The only reasons for which the oracle lets a wrong outcome pass. `docs/ownership.md` states each.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// A hand change to a grant, its user's account or its target can be missed or overwritten if it
    /// falls between the gateway's read and its write or read-back, or between an unanswered call
    /// and the first read after `juju.settle`.
    NoCompareAndSet,
    /// A hand grant no higher than a claim, or than a level of the gateway's that is still to be
    /// lowered, counts as the claim's.
    CoveredByClaim,
    /// A hidden grant's earlier level is learnt from Juju's answer to a raise. If that answer is lost
    /// or is an error, the level counts as the claim's. A later hand change to a hidden grant is not
    /// seen, nor is a call that lands on it late, and a revoke of one cannot be read back. Asking can
    /// briefly give a user what they inherit, and an exclusive policy cannot remove what is not shown.
    HiddenGrant,
    /// A reader whom a cut offer list has never shown is taken to have had nothing.
    CutOfferList,
    /// A change that lands after `juju.settle` is outside access.
    LandedAfterSettle,
    /// A raise is not read back, so one that Juju stores higher than it was asked is outside access,
    /// and one stored lower is drift.
    RaiseNotReadBack,
    /// What Juju refuses to revoke stays pending, and never counts as done.
    RevokeRefused,
    /// A change, by hand or by a late call, that is undone again before the gateway next reads is not seen.
    UndoneUnseen,
    /// Outside access that Juju drops, by storing a lowering lower than it was asked, is not given back.
    LoweredTooFar,
    /// A lowering that needs a consent which its request did not give stays pending.
    AwaitsConsent,
    /// What an admin has abandoned stays as it is.
    Abandoned,
    /// Accounts do not migrate. A user who is replaced on a model's new controller, before the gateway
    /// has looked them up there, is not told from their namesake.
    AccountAfterMigration,
    /// Another spelling of a user, with access to the controller alone, is known only once a scan has
    /// listed it.
    UnlistedSpelling,
}
