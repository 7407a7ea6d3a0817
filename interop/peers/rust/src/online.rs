//! The reference's client, pointed at one server on loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use acdp::client::{self, RegistryClient, VerificationPolicy, VerifiedContext};
use acdp::did::WebResolver;
use acdp::producer::keyless::EphemeralKey;
use acdp::types::keyless::IdentityDescriptor;
use acdp::{Body, CtxId, LogCheckpoint, LogConsistencyProof, LogLeaf, PublishRequest, SearchParams};
use chrono::Duration;
use serde_json::{json, Value};

use crate::{argument, Result};

const CLOCK_SKEW: Duration = Duration::minutes(2);

pub struct Connection {
    authority: String,
    registry_did: String,
    client: RegistryClient,
    resolver: WebResolver,
}

/// The strictest policy: receipts are required, and revocations are searched for.
fn policy() -> VerificationPolicy {
    let mut policy = VerificationPolicy::default();
    policy.receipts = client::ReceiptPolicy::Require;
    policy.lineage_head.receipts = client::ReceiptPolicy::Require;
    policy.log_inclusion = client::LogInclusionPolicy::VerifyIfPresent;
    policy.revocations.discover = Some(client::RevocationDiscovery::all_trust_classes());
    policy
}

impl Connection {
    pub fn new(question: &Value) -> Result<Self> {
        let authority: String = argument(question, "authority")?;
        let address: SocketAddr = argument(question, "address")?;
        let ca = argument::<String>(question, "ca")?.into_bytes();
        let mut client = RegistryClient::with_test_endpoint(&format!("https://{authority}"), address, &ca)?;
        if let Some(token) = question["token"].as_str() {
            let tokens = client::StaticBearerToken::new(&authority, client::BearerToken::new(token)?);
            client = client.with_auth_provider(Arc::new(tokens));
        }
        if question["cache_revocations"] == true {
            client = client.with_revocation_cache(client::RevocationCache::new());
        }
        Ok(Self {
            registry_did: format!("did:web:{authority}"),
            resolver: WebResolver::with_test_endpoint(&ca, &authority, address)?,
            authority,
            client,
        })
    }

    pub async fn answer(&self, op: &str, question: &Value) -> Result<Value> {
        let client = &self.client;
        Ok(match op {
            "capabilities" => json!(client.capabilities().await?),
            "publish" => {
                let key: String = argument(question, "key")?;
                json!(client.publish_idempotent(&request_in(question)?, &key).await?)
            }
            "publish-keyless" => self.publish_keyless(question).await?,
            "key-attestations" => {
                let controller: String = argument(question, "controller")?;
                json!(client.list_key_attestations(&controller, None, None).await?.items.len())
            }
            "body" => json!(client.retrieve_body(&argument(question, "ctx_id")?).await?),
            "lineage" => json!(client.lineage(&argument(question, "lineage_id")?).await?),
            "search" => {
                let mut params = SearchParams::default();
                params.q = argument(question, "q")?;
                params.tags = argument(question, "tags")?;
                params.agent_id = argument(question, "agent_id")?;
                params.limit = argument(question, "limit")?;
                params.cursor = argument(question, "cursor")?;
                json!(client.search(&params).await?)
            }
            "fetch" => self.describe(self.fetch(question).await?).await?,
            "current" => {
                let (lineage, policy) = (argument(question, "lineage_id")?, policy());
                let head = VerifiedContext::fetch_current_with_policy(client, &self.resolver, &lineage, &policy);
                self.describe(head.await?).await?
            }
            "verify-request" => self.verify_request(&request_in(question)?).await?,
            "verify-body" => {
                let body: Body = serde_json::from_str(&argument::<String>(question, "body")?)?;
                acdp::verify::Verifier::new(&self.resolver).verify_body(&body).await?;
                json!(body.content_hash)
            }
            "inclusion" => self.verify_inclusion(question).await?,
            "consistency" => {
                let first = self.checkpoint(&question["checkpoint"]).await?;
                let second = self.checkpoint(&question["proof"]["log_checkpoint"]).await?;
                LogConsistencyProof::from_value(&question["proof"])?.verify_against_first_root(&first.root_hash)?;
                json!(second.tree_size)
            }
            "cosignature" => self.verify_cosignature(question).await?,
            "follow" => crate::recall::follow(client, &self.resolver, question).await?,
            _ => return Err(format!("unknown op {op}").into()),
        })
    }

    async fn fetch(&self, question: &Value) -> Result<VerifiedContext> {
        let id: CtxId = argument(question, "ctx_id")?;
        let mut policy = policy();
        policy.keyless.attesters = argument::<Option<_>>(question, "key_attesters")?.unwrap_or_default();
        Ok(VerifiedContext::fetch_with_policy(&self.client, &self.resolver, &id, &policy).await?)
    }

    /// Trades a token for an attested key, and publishes a public record with it.
    async fn publish_keyless(&self, question: &Value) -> Result<Value> {
        let text = |name| argument::<String>(question, name);
        let key = match text("algorithm")?.as_str() {
            "ed25519" => EphemeralKey::generate(),
            _ => EphemeralKey::generate_p256(),
        };
        let identity = IdentityDescriptor::oidc(text("issuer")?, text("subject")?, text("token")?);
        let request = key.attestation_request(&text("controller")?, &self.registry_did, identity, None)?;
        let producer = key.into_producer(&self.client.request_key_attestation(&request).await?.body)?;
        let draft = producer.publish_request().title("Keyless").context_type(acdp::ContextType::Analysis);
        let request = draft.visibility(acdp::Visibility::Public).build()?;
        Ok(json!(self.client.publish(&request).await?))
    }

    /// Verifies a record's events and their receipts too, and says what was verified.
    async fn describe(&self, record: VerifiedContext) -> Result<Value> {
        let (body, state) = (record.body(), record.registry_state());
        let receipts = state.event_receipts.as_deref().unwrap_or_default();
        let mut events = Vec::new();
        for (index, event) in state.lifecycle_events.iter().flatten().enumerate() {
            let (text, registry) = (json!(event), Some(self.registry_did.as_str()));
            acdp::verify::verify_lifecycle_event(&text, &body.ctx_id, &body.agent_id, registry, &self.resolver).await?;
            client::verify_event_receipt_value(
                &json!(receipts.get(index).ok_or("an event has no receipt")?),
                &self.authority,
                &body.ctx_id,
                &text,
                index as u64,
                body.created_at,
                &self.resolver,
                Instant::now(),
            )
            .await?;
            events.push(event.event_type.as_str());
        }
        Ok(json!({
            "ctx_id": body.ctx_id,
            "content_hash": body.content_hash,
            "status": state.status,
            "receipt": record.verified_receipt().is_some(),
            "head_receipt": record.verified_head_receipt().is_some(),
            "events": events,
        }))
    }

    /// Makes the checks that the reference's registry makes on a publish request.
    async fn verify_request(&self, request: &PublishRequest) -> Result<Value> {
        acdp::validation::validate_publish_request(request)?;
        acdp::verify::verify_typed_publish_request_hash(request)?;
        acdp::verify::verify_publish_request_signature(request, &self.resolver).await?;
        Ok(json!(request.content_hash))
    }

    async fn checkpoint(&self, checkpoint: &Value) -> Result<LogCheckpoint> {
        let (authority, did) = (&self.authority, &self.registry_did);
        Ok(client::verify_log_checkpoint_value(checkpoint, authority, did, CLOCK_SKEW, &self.resolver).await?)
    }

    async fn verify_inclusion(&self, question: &Value) -> Result<Value> {
        let record = self.fetch(question).await?;
        let (receipt, text) = record.verified_receipt().zip(record.receipt()).ok_or("no receipt")?;
        let leaf = LogLeaf::for_publish(record.body(), &record.body().content_hash, &receipt.key_fingerprint, text)?;
        let (authority, did) = (&self.authority, &self.registry_did);
        let inclusion =
            client::verify_log_inclusion_value(&question["proof"], &leaf, authority, did, CLOCK_SKEW, &self.resolver);
        Ok(json!(inclusion.await?.leaf_index))
    }

    async fn verify_cosignature(&self, question: &Value) -> Result<Value> {
        let checkpoint = self.checkpoint(&question["checkpoint"]).await?;
        let witness = json!(acdp::did::key::did_key_document(&argument::<String>(question, "witness")?)?);
        let cosignature =
            client::verify_witness_cosignature_value(&question["cosignature"], &witness, &checkpoint, None, None)?;
        Ok(json!(cosignature.witnessed_checkpoint.tree_size))
    }
}

fn request_in(question: &Value) -> Result<PublishRequest> {
    Ok(serde_json::from_str(&argument::<String>(question, "request")?)?)
}
