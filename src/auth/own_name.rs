//! The Juju name of the bearer of an issuer's token. It always has a domain, so that no issuer can
//! speak for a local user.

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::access::UserName;
use crate::access::teams::Member;

pub(super) struct OwnName {
    claim: String,
    domain: Option<String>,
    trusts_email: bool,
}

impl OwnName {
    pub fn new(
        claim: &Option<String>,
        domain: &Option<String>,
        trusts_email: bool,
    ) -> anyhow::Result<Option<Self>> {
        let Some(claim) = claim else {
            ensure!(
                domain.is_none() && !trusts_email,
                "`user_claim`: `user_domain` and `trust_email` need it"
            );
            return Ok(None);
        };
        ensure!(!claim.trim().is_empty(), "`user_claim`: it is empty");
        Ok(Some(Self {
            claim: claim.trim().into(),
            domain: domain
                .as_deref()
                .map(UserName::domain)
                .transpose()
                .context("`user_domain`")?,
            trusts_email,
        }))
    }

    /// `None` if the token has no name that can be believed and that Juju can take.
    pub fn of(&self, claims: &Value) -> Option<UserName> {
        let is_verified = claims["email_verified"] == true || claims["email_verified"] == "true";
        let is_believed = self.claim != "email" || is_verified || self.trusts_email;
        // Trimming would make two of the issuer's names one.
        let name = claims[&self.claim]
            .as_str()
            .filter(|name| is_believed && name.trim() == *name)?;
        let name = match (name.split_once('@'), &self.domain) {
            (None, domain) => format!("{name}@{}", domain.as_ref()?),
            (Some((_, given)), Some(domain)) if !given.eq_ignore_ascii_case(domain) => return None,
            (Some(_), _) => name.to_owned(),
        };
        Member::user_named(&name)
            .ok()
            .filter(|user| !user.is_local())
    }
}
