//! What `check` says of JAAS. A wrong address, a refused login and missing rights each fail the login
//! with advice of their own.

use super::Jaas;
use crate::access::{Error, Kind};
use crate::backend::{Diagnosis, Priority, Wanted};

pub(super) async fn run(jaas: &Jaas) -> Vec<Diagnosis> {
    let mut said = Vec::new();
    if let Err(error) = examine(jaas, &mut said).await {
        said.push(Err(error.detail));
    }
    let about_itself = |finding| Diagnosis {
        target: None,
        finding,
    };
    said.into_iter().map(about_itself).collect()
}

async fn examine(jaas: &Jaas, said: &mut Vec<Result<String, String>>) -> Result<(), Error> {
    let session = jaas.session(Priority::Ordinary).await?;
    said.push(Ok(format!(
        "JAAS, with {} as an administrator",
        jaas.account.user
    )));
    said.extend(jaas.dialler.survey().await.into_iter().map(Err));
    let found = session.list(Wanted::ALL).await?;
    let models = found.targets.iter().filter(|one| one.kind() == Kind::Model);
    said.push(Ok(format!("models: {}", models.count())));
    said.extend(
        found
            .omissions
            .into_iter()
            .map(|one| Err(one.gap.error.detail)),
    );
    said.push(Ok(
        "it cannot see who is in the identity provider's groups".into()
    ));
    Ok(())
}
