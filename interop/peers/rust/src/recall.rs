//! The reference's side of RFC-ACDP-0018: following a feed, and receiving hints.

use acdp::client::recall::{verify_change, ChangeEffect, ChangeFeed, ChangeVerdict, Since};
use acdp::client::{RegistryClient, VerificationPolicy};
use acdp::did::WebResolver;
use acdp::types::change::{verify_hint_signature, ChangeHint, Subscription};
use serde_json::{json, Value};

use crate::{argument, Result};

/// Reads a feed to its head in small pages, and says what each entry proves.
pub async fn follow(client: &RegistryClient, resolver: &WebResolver, question: &Value) -> Result<Value> {
    let since = argument::<Option<String>>(question, "since")?.map_or(Since::Start, Since::Cursor);
    let mut feed = ChangeFeed::new(client, argument(question, "filter")?).since(since).limit(2);
    let mut effects = Vec::new();
    loop {
        let page = match feed.fetch().await {
            Err(err) if feed.needs_resync(&err) => return Ok(json!({ "resync": true })),
            page => page?,
        };
        for change in &page.changes {
            let verdict = verify_change(client, resolver, change, None, &VerificationPolicy::default()).await?;
            effects.push(format!("{} {}", describe(verdict)?, change.ctx_id()));
        }
        feed.advance(&page);
        if !page.has_more {
            return Ok(json!({ "effects": effects, "cursor": page.next_cursor }));
        }
    }
}

fn describe(verdict: ChangeVerdict) -> Result<String> {
    match verdict {
        ChangeVerdict::Verified(ChangeEffect::Lifecycle { event, .. }) => Ok(event.event_type.as_str().into()),
        ChangeVerdict::Verified(ChangeEffect::Superseded { .. }) => Ok("superseded".into()),
        ChangeVerdict::Verified(ChangeEffect::KeyRevocation { .. }) => Ok("key_revocation".into()),
        other => Err(format!("{other:?}").into()),
    }
}

/// Checks a hint with the secret of a subscription, and returns the id that it names.
pub fn receive_hint(question: &Value) -> Result<Value> {
    let _: Subscription = argument(question, "subscription")?;
    let secret: String = argument(&question["subscription"], "secret")?;
    let (signature, body): (String, String) = (argument(question, "signature")?, argument(question, "body")?);
    verify_hint_signature(&secret, &signature, body.as_bytes(), chrono::Utc::now())?;
    Ok(json!(serde_json::from_str::<ChangeHint>(&body)?.subscription_id))
}
