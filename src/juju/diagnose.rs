//! What `check` says of a controller: whether it answers, and what the account can manage there.

use super::Controller;
use super::session::Session;
use crate::access::{Error, Kind, Level, Target, listing};
use crate::backend::{Diagnosis, Wanted};

/// The most targets that one line names.
const MOST_NAMED: usize = 20;

fn say(finding: Result<String, String>) -> Diagnosis {
    Diagnosis {
        target: None,
        finding,
    }
}

fn problem_with(target: &Target, error: Error) -> Diagnosis {
    Diagnosis {
        target: Some(target.id.clone()),
        finding: Err(error.detail),
    }
}

pub(super) async fn run(controller: &Controller) -> Vec<Diagnosis> {
    let mut said = Vec::new();
    if let Err(error) = examine(controller, &mut said).await {
        said.push(say(Err(error.detail)));
    }
    said
}

async fn examine(controller: &Controller, said: &mut Vec<Diagnosis>) -> Result<(), Error> {
    let session = Session::open(controller, None).await?;
    let (login, account) = (session.login(), &controller.account);
    let standing = match login.is_superuser {
        true => "as a superuser",
        false => "who is not a superuser",
    };
    said.push(say(Ok(format!(
        "Juju {}, with {account} {standing}",
        login.server.version
    ))));
    let faults = controller.dialler.survey().await;
    said.extend(faults.into_iter().map(|fault| say(Err(fault))));

    let found = session.list(Wanted::ALL).await?;
    let of_kind = |kind| Vec::from_iter(found.targets.iter().filter(|one| one.kind() == kind));
    let mut models = of_kind(Kind::Model);
    said.push(say(Ok(format!("models: {}", models.len()))));
    if !login.is_superuser {
        models = managed_models(&session, &models, said).await;
        describe_reach(&session, &models, &of_kind(Kind::Cloud), said);
    } else if login.release.needs_own_model_grant() {
        for (model, level) in models.iter().zip(session.own_model_levels(&models).await) {
            said.extend(match level {
                Ok(Some(Level::Admin)) => None,
                Ok(_) => Some(problem_with(model, session.not_admin(model))),
                Err(error) => Some(problem_with(model, error)),
            });
        }
    }

    let mut omissions = found.omissions;
    if login.release.takes_any_offer_name() {
        for (model, offers) in models.iter().zip(session.list_offers(&models).await) {
            match offers {
                Ok(offers) => omissions.extend(offers.omissions),
                Err(error) => said.push(problem_with(model, error)),
            }
        }
    }
    said.extend(omissions.into_iter().map(|one| Diagnosis {
        target: Some(one.gap.id),
        finding: Err(one.gap.error.detail),
    }));
    Ok(())
}

/// Those of the models of which the account is an admin.
async fn managed_models<'t>(
    session: &Session<'_>,
    models: &[&'t Target],
    said: &mut Vec<Diagnosis>,
) -> Vec<&'t Target> {
    let (mut managed, mut others) = (Vec::new(), Vec::new());
    for (&model, level) in models.iter().zip(session.own_model_levels(models).await) {
        match level {
            Ok(Some(Level::Admin)) => managed.push(model),
            Ok(_) => others.push(model),
            Err(error) => said.push(problem_with(model, error)),
        }
    }
    if !others.is_empty() {
        let names = named(&others);
        said.push(say(Ok(format!(
            "it cannot manage these models, where it is no admin: {names}"
        ))));
    }
    managed
}

fn describe_reach(
    session: &Session<'_>,
    models: &[&Target],
    clouds: &[&Target],
    said: &mut Vec<Diagnosis>,
) {
    let account = &session.controller.account;
    said.push(say(match models {
        [] => Err(format!(
            "it can manage no model. An admin of a model can run `juju grant {account} admin MODEL`, \
             or a superuser `juju grant {account} superuser`."
        )),
        _ => Ok(format!("it can manage these models and their offers: {}", named(models))),
    }));
    let clouds = match (session.release().lets_cloud_admins_grant(), clouds) {
        (false, _) => "it can manage no cloud".to_owned(),
        (true, []) => "it can manage a cloud only where it is an admin, and can list none".into(),
        (true, _) => format!(
            "it can manage those clouds where it is an admin, among: {}",
            named(clouds)
        ),
    };
    let limits = [
        clouds,
        "it cannot see other models, or the controller's users, so lists and offboarding are \
         incomplete"
            .into(),
        "it cannot look users up, so it sends a name as it was typed or listed, and cannot tell a \
         new account from a removed namesake"
            .into(),
    ];
    said.extend(limits.map(|limit| say(Ok(limit))));
}

fn named(targets: &[&Target]) -> String {
    let names = listing(targets.iter().take(MOST_NAMED).map(|one| one.id.spelling()));
    match targets.len().saturating_sub(MOST_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
