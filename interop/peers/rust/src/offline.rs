//! What the reference does without a network.

use acdp::chain::{verify_chain, verify_chain_with_trust, Evidence, Options, Pinned, TrustOptions};
use acdp::crypto::{AcdpSigningKey, P256SigningKey, SigningKey};
use acdp::producer::Producer;
use acdp::types::trust_list::IssuerPin;
use acdp::types::{DataPeriod, LifecycleEvent};
use acdp::{AgentDid, AnchorEntry, Body, ContentHash, ContextType, CtxId, DataRef, Visibility};
use base64::prelude::{Engine, BASE64_STANDARD};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{from_str, json, Value};

use crate::{argument, Result};

pub fn canonicalize(text: &str) -> Result<Vec<u8>> {
    Ok(acdp::crypto::try_canonicalize_value(&from_str(text)?)?)
}

pub fn content_hash(text: &str) -> Result<Vec<u8>> {
    Ok(acdp::crypto::compute_content_hash(&from_str(text)?)?.0.into())
}

/// Checks the schema, hash and signature of a did:key body, and returns its hash.
/// This is the faster of the reference's two entry points for that.
pub fn verify_body(text: &str) -> Result<Vec<u8>> {
    let body: Body = from_str(text)?;
    acdp::verify::verify_body_offline(&body)?;
    Ok(body.content_hash.0.into())
}

/// Returns the verdict on an evidence bundle, as canonical text.
pub fn chain(question: &Value) -> Result<Value> {
    let (roots, evidence, options) = chain_arguments(question)?;
    Ok(String::from_utf8(verify_chain(&roots, &evidence, &options)?.to_jcs())?.into())
}

/// Returns the trust reports on a chain: the latest, and then any as-of one.
pub fn trust(question: &Value) -> Result<Value> {
    let (roots, evidence, options) = chain_arguments(question)?;
    let mut trust = TrustOptions::new(Vec::new(), argument(question, "now")?);
    for given in argument::<Vec<Value>>(question, "pins")? {
        let mut pin = IssuerPin::new(argument::<String>(&given, "issuer")?, argument::<String>(&given, "list_id")?);
        pin.issuer_key_fingerprints = argument(&given, "issuer_key_fingerprints")?;
        trust.floors.insert((pin.issuer.clone(), pin.list_id.clone()), argument(&given, "floor")?);
        trust.pins.push(pin);
    }
    let (_, result) = verify_chain_with_trust(&roots, &evidence, &options, &trust)?;
    let reports = std::iter::once(result.latest).chain(result.as_of);
    reports.map(|report| Ok(String::from_utf8(report.to_jcs())?)).collect()
}

fn chain_arguments(question: &Value) -> Result<(Vec<String>, Evidence, Options)> {
    let evidence = Evidence::from_slice(argument::<String>(question, "bundle")?.as_bytes())?;
    let given = &question["options"];
    let mut options = Options::default();
    options.as_of = argument(given, "as_of")?;
    options.limits = argument::<Option<_>>(given, "limits")?.unwrap_or_default();
    options.require_attested_events = given["require_attested_events"] != false;
    if !given["pinned"].is_null() {
        options.pinned = Some(Pinned::from_value(&given["pinned"])?);
    }
    Ok((argument(question, "roots")?, evidence, options))
}

/// The members of a body that the reference's builder takes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    title: String,
    #[serde(rename = "type")]
    context_type: ContextType,
    visibility: Visibility,
    acdp_version: Option<String>,
    anchors: Option<Vec<AnchorEntry>>,
    audience: Option<Vec<AgentDid>>,
    contributors: Option<Vec<AgentDid>>,
    data_period: Option<DataPeriod>,
    data_refs: Option<Vec<DataRef>>,
    derived_from: Option<Vec<CtxId>>,
    description: Option<String>,
    domain: Option<String>,
    expires_at: Option<DateTime<Utc>>,
    metadata: Option<Value>,
    schema_uri: Option<String>,
    summary: Option<String>,
    supersedes: Option<CtxId>,
    tags: Option<Vec<String>>,
    version: Option<u32>,
}

pub struct Signer {
    algorithm: String,
    seed: Vec<u8>,
    did: AgentDid,
    producer: Producer,
}

fn key_of(algorithm: &str, seed: &[u8]) -> Result<AcdpSigningKey> {
    Ok(match algorithm {
        "ed25519" => SigningKey::from_slice(seed)?.into(),
        _ => P256SigningKey::from_slice(seed)?.into(),
    })
}

impl Signer {
    /// The reference derives a did:key itself; a did:web is given.
    pub fn new(question: &Value) -> Result<Self> {
        let algorithm: String = argument(question, "algorithm")?;
        let seed = BASE64_STANDARD.decode(argument::<String>(question, "seed")?)?;
        let did: AgentDid = argument(question, "did")?;
        let (agent, key_id) = (did.clone(), argument::<String>(question, "key_id")?);
        let producer = match (key_of(&algorithm, &seed)?, key_id.starts_with("did:key:")) {
            (AcdpSigningKey::Ed25519(key), true) => Producer::new_did_key(key),
            (AcdpSigningKey::P256(key), true) => Producer::new_did_key_p256(key)?,
            (AcdpSigningKey::Ed25519(key), false) => Producer::new(key, agent, key_id),
            (AcdpSigningKey::P256(key), false) => Producer::new_p256(key, agent, key_id),
        };
        Ok(Self { algorithm, seed, did, producer })
    }

    /// Turns a draft into a publish request.
    pub fn sign(&self, text: &str) -> Result<Vec<u8>> {
        let draft: Draft = from_str(text)?;
        let mut builder = match draft.supersedes {
            Some(previous) => self.producer.supersede(previous),
            None => self.producer.publish_request(),
        };
        builder = builder.title(draft.title).context_type(draft.context_type).visibility(draft.visibility);
        macro_rules! set_if_present {
            ($($member:ident)*) => {$(
                if let Some(value) = draft.$member {
                    builder = builder.$member(value);
                }
            )*};
        }
        set_if_present!(
            acdp_version anchors audience contributors data_period data_refs derived_from
            description domain expires_at metadata schema_uri summary tags version
        );
        Ok(serde_json::to_vec(&builder.build()?)?)
    }

    pub fn sign_text(&self, question: &Value) -> Result<Value> {
        let message = ContentHash(argument(question, "text")?);
        Ok(key_of(&self.algorithm, &self.seed)?.sign_content_hash(&message).1.into())
    }

    pub fn sign_event(&self, question: &Value) -> Result<Value> {
        let event = LifecycleEvent::new(
            argument::<String>(question, "event_id")?,
            argument(question, "ctx_id")?,
            argument(question, "event_type")?,
            Utc::now(),
            self.did.clone(),
            argument(question, "reason")?,
        )?;
        Ok(json!(event.sign_with(key_of(&self.algorithm, &self.seed)?, self.producer.key_id())?))
    }
}
