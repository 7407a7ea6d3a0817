openapi: 3.1.0
info:
  title: Kedge registry
  version: 0.5.0
  summary: An ACDP 0.5.0 registry of signed, verifiable records.
  description: |
    Answers are signed documents: verify them before you trust them, on the bytes that arrived.
    The schemas here give the shape of each document. The ACDP specification has the full rules for a record's body.
    A record that the reader may not see gets the same answer as one that does not exist.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://localhost:8420
security:
  - {}
  - bearer: []

paths:
  /contexts:
    post:
      operationId: publish
      summary: Publish a signed record. The answer comes once it is on disk.
      security: [{}]
      parameters:
        - name: Idempotency-Key
          in: header
          description: A request repeated under the same key within 7 days is stored once.
          schema: {type: string, maxLength: 256}
      requestBody:
        required: true
        content:
          application/acdp+json: {schema: {$ref: "#/components/schemas/PublishRequest"}}
      responses:
        "201": {$ref: "#/components/responses/Published"}
        "200": {$ref: "#/components/responses/Published", description: The first answer to this Idempotency-Key again.}
        "400": {$ref: "#/components/responses/Error", description: "A bad schema, hash, signature or predecessor."}
        "403": {$ref: "#/components/responses/Error", description: "The producer may not publish here, or supersede that record."}
        "409": {$ref: "#/components/responses/Error", description: "The key was used for other content, or the predecessor has a successor."}
        "413": {$ref: "#/components/responses/Error", description: Larger than 1 MiB.}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/{ctx_id}:
    get:
      operationId: getRecord
      summary: A record with its status, events and receipts.
      parameters:
        - $ref: "#/components/parameters/ctx_id"
        - &include {name: include, in: query, description: Adds the proof that the record is in the log., schema: {const: log_inclusion}}
      responses:
        "200": {$ref: "#/components/responses/Envelope"}
        "404": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error", description: "It is withheld: the reason is removed_by_policy."}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/{ctx_id}/body:
    get:
      operationId: getBody
      summary: A record's body, which never changes.
      parameters:
        - $ref: "#/components/parameters/ctx_id"
        - {name: If-None-Match, in: header, description: The content hash in quotes., schema: {type: string}}
      responses:
        "200":
          description: The body.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Body"}}
        "304": {description: The caller has it.}
        "404": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error", description: "It is withheld: the reason is removed_by_policy."}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/{ctx_id}/retract:
    post:
      operationId: retract
      summary: Append a signed retraction.
      parameters: [{$ref: "#/components/parameters/ctx_id"}]
      requestBody: {$ref: "#/components/requestBodies/Event"}
      responses:
        "200": {$ref: "#/components/responses/Envelope"}
        "409": {$ref: "#/components/responses/Error", description: It is retracted already.}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/{ctx_id}/republish:
    post:
      operationId: republish
      summary: Append a signed republication.
      parameters: [{$ref: "#/components/parameters/ctx_id"}]
      requestBody: {$ref: "#/components/requestBodies/Event"}
      responses:
        "200": {$ref: "#/components/responses/Envelope"}
        "409": {$ref: "#/components/responses/Error", description: It is not retracted.}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/{ctx_id}/withhold:
    post:
      operationId: withhold
      summary: Erase the body of a record and of each copy. A Kedge extension.
      description: >-
        The order is an event of the type kedge_withheld with a reason, signed by the registry's current key.
        Send it again while scrub is running, or after it has failed.
      parameters: [{$ref: "#/components/parameters/ctx_id"}]
      requestBody: {$ref: "#/components/requestBodies/Event"}
      responses:
        "200":
          description: The record is withheld.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [records, other_versions, scrub]
                properties:
                  records: {type: integer, description: The record and its copies.}
                  other_versions: {type: array, description: Those of its lineage that are still served., items: {$ref: "#/components/schemas/ID"}}
                  scrub: {enum: [done, running, failed, manual], description: Whether the old bytes have left the database's files. PostgreSQL gives manual.}
                  problem: {type: string}
        "403": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /lineages/{lineage_id}:
    get:
      operationId: getLineage
      summary: The versions that the reader may see, oldest first.
      parameters: [{$ref: "#/components/parameters/lineage_id"}]
      responses:
        "200":
          description: The versions.
          content:
            application/acdp+json: {schema: {type: array, items: {$ref: "#/components/schemas/Envelope"}}}
        "404": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error", description: "It is withheld: the reason is removed_by_policy."}
        default: {$ref: "#/components/responses/AnyError"}

  /lineages/{lineage_id}/current:
    get:
      operationId: getCurrent
      summary: The current version, with a head receipt.
      parameters: [{$ref: "#/components/parameters/lineage_id"}, *include]
      responses:
        "200": {$ref: "#/components/responses/Envelope"}
        "404": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error", description: "It is withheld: the reason is removed_by_policy."}
        default: {$ref: "#/components/responses/AnyError"}

  /contexts/search:
    parameters: &filters
      - {name: q, in: query, description: Up to 32 words that must all occur., schema: {type: string}}
      - {name: kedge_prefix, in: query, description: Each word of q need only start a word., schema: {type: boolean}}
      - {name: type, in: query, schema: {type: string}}
      - {name: domain, in: query, schema: {type: string}}
      - {name: agent_id, in: query, schema: {$ref: "#/components/schemas/DID"}}
      - {name: schema_uri, in: query, schema: {type: string}}
      - {name: derived_from, in: query, schema: {$ref: "#/components/schemas/ID"}}
      - {name: tags, in: query, description: Separated by commas. All must be there., schema: {type: string}}
      - {name: created_after, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: created_before, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: expires_after, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: expires_before, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: data_period_start_after, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: data_period_end_before, in: query, schema: {$ref: "#/components/schemas/Time"}}
      - {name: status, in: query, schema: {enum: [active, expired, superseded, retracted, any], default: active}}
      - {name: limit, in: query, description: A page has at most 100., schema: {type: integer, minimum: 1, default: 20}}
      - {name: cursor, in: query, description: The next_cursor of the page before., schema: {type: string}}
    get:
      operationId: search
      summary: Find records, newest first.
      responses:
        "200": {$ref: "#/components/responses/Page"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /anchors/{content_hash}:
    parameters: *filters
    get:
      operationId: findByAnchor
      summary: Find the records that anchor a digest. A Kedge extension.
      parameters:
        - {name: content_hash, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
        - {name: scheme, in: query, description: By default any., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /copies/{content_hash}:
    get:
      operationId: findCopies
      summary: The records with one content hash that the caller may retrieve, in any status, oldest first. A Kedge extension.
      parameters:
        - {name: content_hash, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
        - {name: changed, in: query, description: Only those that have a lifecycle event or a successor., schema: {type: boolean}}
        - {name: limit, in: query, description: "By default 20, and at most 100.", schema: {type: integer, minimum: 1}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        "400": {$ref: "#/components/responses/Error"}
        "410": {$ref: "#/components/responses/Error", description: "It is withheld: the reason is removed_by_policy."}
        default: {$ref: "#/components/responses/AnyError"}

  /key-attestations:
    post:
      operationId: attestKey
      summary: Trade a workload's token for an attestation of a new key. Without keyless signing the answer is 501.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [request_version, controller, identity, algorithm, public_key_jwk, pop]
              additionalProperties: false
              properties:
                request_version: {const: acdp-key-attestation-request/1}
                controller: {$ref: "#/components/schemas/DID"}
                identity:
                  type: object
                  required: [type, subject, proof]
                  additionalProperties: false
                  properties:
                    type: {enum: [oidc, spiffe]}
                    issuer: {type: string, description: Only with oidc.}
                    svid_type: {const: jwt-svid, description: Only with spiffe.}
                    subject: {type: string}
                    proof: {type: string, maxLength: 16384, description: The token. Its audience is the registry's DID.}
                algorithm: {enum: [ed25519, ecdsa-p256]}
                public_key_jwk: {type: object, description: Exactly the members that RFC 7638 requires.}
                pop: {type: string, description: "The key's signature in base64, as RFC-ACDP-0021 §5.1 defines it."}
                requested_ttl_seconds: {type: integer, minimum: 1, maximum: 3600, default: 600}
      responses:
        "201": {$ref: "#/components/responses/Envelope"}
        "403": {$ref: "#/components/responses/Error", description: "The reason says why, such as token_replayed."}
        default: {$ref: "#/components/responses/AnyError"}
    get:
      operationId: listKeyAttestations
      summary: The key attestations for a DID, in any status, newest first.
      parameters:
        - {name: controller, in: query, required: true, schema: {$ref: "#/components/schemas/DID"}}
        - {name: issuer, in: query, schema: {type: string}}
        - {name: subject, in: query, schema: {type: string}}
        - {name: limit, in: query, description: "By default 20, and at most 100.", schema: {type: integer, minimum: 1}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [ctx_id, content_hash, metadata]
                      properties:
                        ctx_id: {$ref: "#/components/schemas/ID"}
                        content_hash: {$ref: "#/components/schemas/Hash"}
                        metadata: {type: object}
                  next_cursor: {type: string}
        default: {$ref: "#/components/responses/AnyError"}

  /keys/{fingerprint}/users:
    get:
      operationId: findKeyUsers
      summary: The DIDs that have signed a record or an event with a key. For a login as the registry. A Kedge extension.
      description: Each page covers one stretch of the log, so add the pages up.
      parameters:
        - {name: fingerprint, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
        - {name: since, in: query, description: Count records and events from this time on., schema: {type: string, format: date-time}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [users, unresolved]
                properties:
                  users:
                    type: array
                    items:
                      type: object
                      required: [did, records, events]
                      properties: {did: {type: string}, records: {type: integer}, events: {type: integer}}
                  unresolved:
                    description: DIDs with an event whose key cannot be told while their document is out of reach.
                    type: array
                    items: {type: string}
                  next_cursor: {type: string}
        "403": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /bulk/records:
    post:
      operationId: getRecords
      summary: Many records, with all that verifying them needs. A Kedge extension.
      requestBody:
        required: true
        content:
          application/acdp+json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ctx_ids: {$ref: "#/components/schemas/IDs"}
                content_hashes: {$ref: "#/components/schemas/Hashes", maxItems: 200, description: Further content to look up the copies of.}
                signers: {$ref: "#/components/schemas/DIDs", maxItems: 200, description: Further signers to look up the revocations of.}
                all_copies: {type: boolean, description: "Every copy, and not only those with a lifecycle event or a successor."}
                tree_size: &treeSize {type: integer, minimum: 0, description: "The size of the log to prove inclusion at, if it covers all the records."}
                known_size: &knownSize {type: integer, minimum: 0, description: A size of the log to prove consistency with.}
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /bulk/derived:
    post:
      operationId: findDerived
      summary: A page of the records that derive directly from any of up to 200, as a bulk answer. A Kedge extension.
      description: |
        Announced as `kedge_derived_lookup`. It lists what a search by `derived_from` with `status=any` would for each
        in turn, so a record with several of them as sources may be on several pages. Each search counts as one read.
      parameters:
        - {name: cursor, in: query, description: The `next_cursor` of the page before. Send the same `ctx_ids` with it., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/acdp+json:
            schema:
              type: object
              description: The other members are those of `/bulk/records`.
              properties:
                ctx_ids: {$ref: "#/components/schemas/IDs"}
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /bulk/search:
    parameters: *filters
    get:
      operationId: searchInBulk
      summary: A page of a search, of up to 200 records, as a bulk answer. A Kedge extension.
      parameters:
        - {name: tree_size, in: query, schema: *treeSize}
        - {name: known_size, in: query, schema: *knownSize}
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /bulk/anchors/{content_hash}:
    parameters: *filters
    get:
      operationId: findByAnchorInBulk
      summary: The same for the records that anchor a digest. A Kedge extension.
      parameters:
        - {name: content_hash, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
        - {name: scheme, in: query, description: By default any., schema: {type: string}}
        - {name: tree_size, in: query, schema: *treeSize}
        - {name: known_size, in: query, schema: *knownSize}
      responses:
        "200": {$ref: "#/components/responses/Bulk"}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /changes:
    get:
      operationId: listChanges
      summary: The retractions, republications, supersessions and key revocations that the reader may see, oldest first.
      description: See recall.md. Only has_more says whether the page is the last.
      parameters:
        - {name: since, in: query, description: "A next_cursor, or head for the present. Without it the feed begins at its oldest entry.", schema: {type: string}}
        - {name: limit, in: query, description: More than 1000 counts as 1000., schema: {type: integer, minimum: 1, default: 100}}
        - {name: ctx_id, in: query, schema: {type: array, items: {$ref: "#/components/schemas/ID"}}}
        - {name: lineage_id, in: query, schema: {type: array, items: {$ref: "#/components/schemas/LineageID"}}}
        - {name: agent_id, in: query, schema: {$ref: "#/components/schemas/DIDs"}}
        - {name: kind, in: query, schema: {type: array, items: {$ref: "#/components/schemas/ChangeKind"}}}
        - {name: lineage_bucket, in: query, schema: {$ref: "#/components/schemas/Buckets"}}
        - {name: agent_bucket, in: query, schema: {$ref: "#/components/schemas/Buckets"}}
      responses:
        "200":
          description: One page.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [changes, next_cursor, has_more]
                additionalProperties: false
                properties:
                  changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
                  next_cursor: {type: string}
                  has_more: {type: boolean}
        "400": {$ref: "#/components/responses/Error", description: "schema_violation, invalid_cursor or cursor_expired."}
        default: {$ref: "#/components/responses/AnyError"}

  /subscriptions:
    post:
      operationId: subscribe
      summary: Have a hint sent to a URL when the feed has new entries that fit a filter.
      security: [{login: []}]
      requestBody:
        required: true
        content:
          application/acdp+json: {schema: {$ref: "#/components/schemas/Subscription"}}
      responses:
        "201":
          description: The subscription, with the secret that is never shown again.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Subscription", required: [subscription_id, created_at, status, secret]}}
        "400": {$ref: "#/components/responses/Error", description: details.field names what is refused.}
        default: {$ref: "#/components/responses/AnyError"}

  /subscriptions/{subscription_id}:
    parameters:
      - {name: subscription_id, in: path, required: true, schema: {type: string, format: uuid}}
    get:
      operationId: getSubscription
      summary: A subscription of the DID that has logged in.
      security: [{login: []}]
      responses:
        "200":
          description: The subscription.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Subscription", required: [subscription_id, created_at, status], not: {required: [secret]}}}
        "404": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}
    delete:
      operationId: unsubscribe
      summary: End a subscription.
      security: [{login: []}]
      responses:
        "204": {description: It is gone.}
        "404": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /log/checkpoint:
    get:
      operationId: getCheckpoint
      summary: The signed head of the transparency log.
      responses:
        "200":
          description: The checkpoint.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Checkpoint"}}
        default: {$ref: "#/components/responses/AnyError"}

  /log/proof:
    get:
      operationId: getProof
      summary: An inclusion proof for ctx_id or leaf_index, or a consistency proof from first to second.
      parameters:
        - {name: ctx_id, in: query, schema: {$ref: "#/components/schemas/ID"}}
        - {name: leaf_index, in: query, schema: {type: integer, minimum: 0}}
        - {name: tree_size, in: query, description: By default the current size., schema: {type: integer, minimum: 1}}
        - {name: first, in: query, schema: {type: integer, minimum: 1}}
        - {name: second, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The proof.
          content:
            application/acdp+json:
              schema: {oneOf: [{$ref: "#/components/schemas/Inclusion"}, {$ref: "#/components/schemas/Consistency"}]}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /log/entries:
    get:
      operationId: getEntries
      summary: Up to 256 entries of the log. A hidden record shows only its hash.
      parameters:
        - {name: start, in: query, required: true, schema: {type: integer, minimum: 0}}
        - {name: end, in: query, required: true, description: Exclusive., schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The entries.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Entries"}}
        "400": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /auth/challenge:
    post:
      operationId: getChallenge
      summary: Begin a login. A challenge lasts 5 minutes and one attempt.
      security: [{}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [agent_id], properties: {agent_id: {$ref: "#/components/schemas/DID"}}}
      responses:
        "200":
          description: What to sign.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [nonce, registry_authority, expires_at, signing_input]
                additionalProperties: false
                properties:
                  nonce: {type: string}
                  registry_authority: {type: string}
                  expires_at: {$ref: "#/components/schemas/UnixTime"}
                  signing_input: {type: string}
        default: {$ref: "#/components/responses/AnyError"}

  /auth/token:
    post:
      operationId: logIn
      summary: Answer a challenge, for a token that lasts an hour.
      security: [{}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [agent_id, key_id, nonce, expires_at, algorithm, signature]
              properties:
                agent_id: {$ref: "#/components/schemas/DID"}
                key_id: {type: string}
                nonce: {type: string}
                expires_at: {$ref: "#/components/schemas/UnixTime"}
                algorithm: {enum: [ed25519, ecdsa-p256]}
                signature: {type: string, description: "Of signing_input, in base64."}
      responses:
        "200":
          description: The token.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [token, token_type, expires_at]
                additionalProperties: false
                properties:
                  token: {type: string}
                  token_type: {const: Bearer}
                  expires_at: {$ref: "#/components/schemas/UnixTime"}
        "403": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /auth/static/issue:
    post:
      operationId: issueToken
      summary: Issue a static token to the DID that has logged in. A Kedge extension.
      security: [{login: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/TokenName"}
                expires_at: {$ref: "#/components/schemas/Time"}
      responses:
        "200":
          description: The token, which is shown this once.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Token", required: [token]}}
        "403": {$ref: "#/components/responses/Error", description: The operator has not listed the DID.}
        default: {$ref: "#/components/responses/AnyError"}

  /auth/static/tokens:
    get:
      operationId: listTokens
      summary: The static tokens of the DID that has logged in, without their values.
      security: [{login: []}]
      responses:
        "200":
          description: The list.
          content:
            application/acdp+json:
              schema:
                type: object
                required: [tokens]
                additionalProperties: false
                properties:
                  tokens: {type: array, items: {$ref: "#/components/schemas/Token", not: {required: [token]}}}
        default: {$ref: "#/components/responses/AnyError"}

  /auth/static/revoke:
    post:
      operationId: revokeToken
      summary: End a static token at once.
      security: [{login: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: {$ref: "#/components/schemas/TokenName"}}}
      responses:
        "200":
          description: It is revoked.
          content:
            application/acdp+json: {schema: {type: object, additionalProperties: false}}
        "404": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

  /.well-known/acdp.json:
    get:
      operationId: getCapabilities
      summary: What this registry offers.
      security: [{}]
      responses:
        "200":
          description: The capabilities.
          content:
            application/acdp+json: {schema: {$ref: "#/components/schemas/Capabilities"}}
        default: {$ref: "#/components/responses/AnyError"}

  /.well-known/did.json:
    get:
      operationId: getDIDDocument
      summary: The registry's keys. Retired ones are outside assertionMethod.
      security: [{}]
      responses:
        "200":
          description: The DID document.
          content:
            application/did+json:
              schema: {type: object, required: [id, verificationMethod, assertionMethod]}
        default: {$ref: "#/components/responses/AnyError"}

  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers.
      security: [{}]
      responses:
        "200": {$ref: "#/components/responses/OK"}

  /readyz:
    get:
      operationId: getReadiness
      summary: Whether this node should get requests.
      security: [{}]
      responses:
        "200": {$ref: "#/components/responses/OK"}
        "503": {$ref: "#/components/responses/Error"}
        default: {$ref: "#/components/responses/AnyError"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "A token from /auth/token, or a static token."}
    login: {type: http, scheme: bearer, bearerFormat: JWT, description: A token from /auth/token.}

  parameters:
    ctx_id: {name: ctx_id, in: path, required: true, description: Percent-encoded., schema: {$ref: "#/components/schemas/ID"}}
    lineage_id: {name: lineage_id, in: path, required: true, schema: {$ref: "#/components/schemas/LineageID"}}

  requestBodies:
    Event:
      required: true
      content:
        application/acdp+json:
          schema: {type: object, required: [event], additionalProperties: false, properties: {event: {$ref: "#/components/schemas/Event"}}}

  responses:
    OK:
      description: It does.
      content:
        application/acdp+json: {schema: {const: {status: ok}}}
    Published:
      description: The record is stored.
      headers:
        Location: {required: true, description: The path of the record., schema: {type: string}}
        Kedge-Withdrawn: {description: On a repeated request whose content has been retracted or superseded since., schema: {const: "true"}}
      content:
        application/acdp+json:
          schema:
            type: object
            required: [ctx_id, lineage_id, version, created_at, status, registry_receipt]
            additionalProperties: false
            properties:
              ctx_id: {$ref: "#/components/schemas/ID"}
              lineage_id: {$ref: "#/components/schemas/LineageID"}
              version: {type: integer, minimum: 1}
              created_at: {$ref: "#/components/schemas/Time"}
              status: {const: active}
              registry_receipt: {$ref: "#/components/schemas/Receipt"}
    Envelope:
      description: The record and its state.
      content:
        application/acdp+json: {schema: {$ref: "#/components/schemas/Envelope"}}
    Bulk:
      description: JSON Lines. The first line is a header, and each further line the envelope of one served id, in order.
      content:
        application/jsonl:
          schema:
            type: array
            minItems: 1
            prefixItems: [{$ref: "#/components/schemas/BulkHeader"}]
            items: {$ref: "#/components/schemas/Envelope", required: [log_inclusion]}
    Page:
      description: One page, which may be short or empty. Only the absence of next_cursor means the end.
      content:
        application/acdp+json: {schema: {$ref: "#/components/schemas/Page"}}
    Error:
      description: A refusal.
      content:
        application/acdp+json: {schema: {$ref: "#/components/schemas/Error"}}
    AnyError:
      description: |
        400 for a malformed request, 403 for a bad token or a missing login, 404 for a record that is not there,
        413 and 415 for a body of the wrong size or type, 429 past a rate limit or under load, 500 when the registry
        fails, and 502 when a did:web host is out of reach.
      headers:
        Retry-After: {description: "Seconds, with 429.", schema: {type: integer}}
      content:
        application/acdp+json: {schema: {$ref: "#/components/schemas/Error"}}

  schemas:
    ID: {type: string, pattern: "^acdp://[^/]+/[0-9a-f-]{36}$"}
    IDs: {type: array, maxItems: 200, items: {$ref: "#/components/schemas/ID"}}
    LineageID: {type: string, pattern: "^lin:sha256:[0-9a-f]{64}$"}
    Hash: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
    Hashes: {type: array, items: {$ref: "#/components/schemas/Hash"}}
    DID: {type: string, pattern: "^did:"}
    DIDs: {type: array, items: {$ref: "#/components/schemas/DID"}}
    Strings: {type: array, items: {type: string}}
    Time: {type: string, format: date-time}
    UnixTime: {type: integer, description: Seconds since 1970.}
    Status: {enum: [active, expired, superseded, retracted]}
    Visibility: {enum: [public, restricted, private]}
    TokenName: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"}
    Signature:
      type: object
      required: [algorithm, key_id, value]
      properties:
        algorithm: {enum: [ed25519, ecdsa-p256]}
        key_id: {type: string}
        value: {type: string, contentEncoding: base64}
    PublishRequest:
      type: object
      required: [version, agent_id, title, type, visibility, content_hash, signature]
      properties:
        version: {type: integer, minimum: 1}
        supersedes: {oneOf: [{$ref: "#/components/schemas/ID"}, {type: "null"}]}
        agent_id: {$ref: "#/components/schemas/DID"}
        contributors: {$ref: "#/components/schemas/DIDs"}
        title: {type: string}
        summary: {type: string}
        description: {type: string}
        type: {type: string, maxLength: 256}
        domain: {type: string}
        tags: {$ref: "#/components/schemas/Strings"}
        visibility: {$ref: "#/components/schemas/Visibility"}
        audience: {$ref: "#/components/schemas/DIDs"}
        derived_from: {type: array, items: {$ref: "#/components/schemas/ID"}}
        data_refs: {type: array, items: {type: object}}
        anchors:
          type: array
          items:
            type: object
            required: [scheme, content_hash]
            properties:
              scheme: {type: string}
              content_hash: {$ref: "#/components/schemas/Hash"}
              uri: {type: string}
        metadata: {type: object}
        schema_uri: {type: string}
        data_period:
          type: object
          required: [start, end]
          properties:
            start: {$ref: "#/components/schemas/Time"}
            end: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
        acdp_version: {type: string}
        content_hash: {$ref: "#/components/schemas/Hash"}
        signature: {$ref: "#/components/schemas/Signature"}
    Assigned:
      description: What the registry gives a record.
      type: object
      required: [ctx_id, lineage_id, origin_registry, created_at]
      properties:
        ctx_id: {$ref: "#/components/schemas/ID"}
        lineage_id: {$ref: "#/components/schemas/LineageID"}
        origin_registry: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
    Body:
      allOf: [{$ref: "#/components/schemas/PublishRequest"}, {$ref: "#/components/schemas/Assigned"}]
    Receipt:
      $ref: "#/components/schemas/Assigned"
      required: [registry_did, content_hash, key_fingerprint, signature]
      unevaluatedProperties: false
      properties:
        registry_did: {$ref: "#/components/schemas/DID"}
        content_hash: {$ref: "#/components/schemas/Hash"}
        key_fingerprint: {$ref: "#/components/schemas/Hash"}
        signature: {$ref: "#/components/schemas/Signature"}
    Leaf:
      $ref: "#/components/schemas/Assigned"
      required: [leaf_version, content_hash, key_fingerprint, receipt_hash]
      unevaluatedProperties: false
      properties:
        leaf_version: {type: string}
        content_hash: {$ref: "#/components/schemas/Hash"}
        key_fingerprint: {$ref: "#/components/schemas/Hash"}
        receipt_hash: {$ref: "#/components/schemas/Hash"}
    Event:
      type: object
      required: [event_id, ctx_id, event_type, occurred_at, actor, signature]
      properties:
        event_id: {type: string, format: uuid}
        ctx_id: {$ref: "#/components/schemas/ID"}
        event_type: {enum: [retracted, republished, kedge_withheld]}
        occurred_at: {$ref: "#/components/schemas/Time"}
        actor: {$ref: "#/components/schemas/DID"}
        reason: {type: string}
        signature: {$ref: "#/components/schemas/Signature"}
    EventReceipt:
      type: object
      required: [receipt_type, registry_did, ctx_id, event_id, event_hash, index, accepted_at, signature]
      additionalProperties: false
      properties:
        receipt_type: {type: string}
        registry_did: {$ref: "#/components/schemas/DID"}
        ctx_id: {$ref: "#/components/schemas/ID"}
        event_id: {type: string, format: uuid}
        event_hash: {$ref: "#/components/schemas/Hash"}
        index: {type: integer, minimum: 0}
        accepted_at: {$ref: "#/components/schemas/Time"}
        signature: {$ref: "#/components/schemas/Signature"}
    HeadReceipt:
      type: object
      required: [receipt_version, registry_did, lineage_id, head_ctx_id, head_version, head_status, as_of, signature]
      additionalProperties: false
      properties:
        receipt_version: {type: string}
        registry_did: {$ref: "#/components/schemas/DID"}
        lineage_id: {$ref: "#/components/schemas/LineageID"}
        head_ctx_id: {$ref: "#/components/schemas/ID"}
        head_version: {type: integer, minimum: 1}
        head_status: {$ref: "#/components/schemas/Status"}
        as_of: {$ref: "#/components/schemas/Time"}
        signature: {$ref: "#/components/schemas/Signature"}
    Envelope:
      type: object
      required: [body, registry_state, registry_receipt]
      additionalProperties: false
      properties:
        body: {$ref: "#/components/schemas/Body"}
        registry_receipt: {$ref: "#/components/schemas/Receipt"}
        lineage_head_receipt: {$ref: "#/components/schemas/HeadReceipt"}
        log_inclusion: {$ref: "#/components/schemas/Inclusion"}
        registry_state:
          type: object
          required: [status]
          additionalProperties: false
          properties:
            status: {$ref: "#/components/schemas/Status"}
            lifecycle_events: {type: array, items: {$ref: "#/components/schemas/Event"}}
            event_receipts: {type: array, items: {$ref: "#/components/schemas/EventReceipt"}}
    Page:
      type: object
      required: [matches]
      additionalProperties: false
      properties:
        next_cursor: {type: string}
        total_estimate: {type: integer, description: Only where the first page is the whole result.}
        matches:
          type: array
          maxItems: 100
          items:
            type: object
            required: [ctx_id, lineage_id, agent_id, title, type, created_at, status, visibility]
            additionalProperties: false
            properties:
              ctx_id: {$ref: "#/components/schemas/ID"}
              lineage_id: {$ref: "#/components/schemas/LineageID"}
              agent_id: {$ref: "#/components/schemas/DID"}
              title: {type: string}
              summary: {type: string}
              type: {type: string}
              domain: {type: string}
              created_at: {$ref: "#/components/schemas/Time"}
              status: {$ref: "#/components/schemas/Status"}
              visibility: {$ref: "#/components/schemas/Visibility"}
    BulkHeader:
      description: What it says nothing of did not fit the answer or the caller's rate limit, and must be asked again.
      type: object
      required: [listed, served, refused, copies, revocations, tree_size]
      additionalProperties: false
      properties:
        listed: {$ref: "#/components/schemas/IDs", description: The matches of a search.}
        next_cursor: {type: string}
        served: {$ref: "#/components/schemas/IDs"}
        refused:
          description: By ctx_id, what a single read would answer.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Error"}
        copies:
          description: By content hash, all that /copies would list.
          type: object
          additionalProperties: {$ref: "#/components/schemas/IDs"}
        revocations:
          description: By signer, all their revocations. The signers are the registry, each did:web with a served record, and those asked for.
          type: object
          additionalProperties: {type: array, items: {$ref: "#/components/schemas/Envelope"}}
        tree_size: {type: integer, minimum: 0, description: "That of every log_inclusion, or 0 if there is none."}
        log_consistency: {$ref: "#/components/schemas/Consistency"}
    ChangeKind: {enum: [lifecycle, superseded, key_revocation]}
    Buckets: {type: array, items: {type: string, pattern: "^[0-9a-f]{1,16}$"}}
    Change:
      type: object
      required: [change_version, seq, kind, ctx_id, lineage_id, agent_id, recorded_at]
      oneOf: [{required: [event, event_receipt]}, {required: [registry_receipt]}]
      additionalProperties: false
      properties:
        change_version: {const: acdp-change/1}
        seq: {type: integer, minimum: 1}
        kind: {$ref: "#/components/schemas/ChangeKind"}
        ctx_id: {$ref: "#/components/schemas/ID"}
        lineage_id: {$ref: "#/components/schemas/LineageID"}
        agent_id: {$ref: "#/components/schemas/DID"}
        recorded_at: {$ref: "#/components/schemas/Time"}
        event: {$ref: "#/components/schemas/Event"}
        event_receipt: {$ref: "#/components/schemas/EventReceipt"}
        superseded_by: {$ref: "#/components/schemas/ID"}
        registry_receipt: {$ref: "#/components/schemas/Receipt"}
    Subscription:
      type: object
      required: [filter, callback_url]
      additionalProperties: false
      properties:
        filter:
          type: object
          minProperties: 1
          additionalProperties: false
          properties:
            ctx_id: {type: array, items: {$ref: "#/components/schemas/ID"}}
            lineage_id: {type: array, items: {$ref: "#/components/schemas/LineageID"}}
            agent_id: {$ref: "#/components/schemas/DIDs"}
            kind: {type: array, items: {$ref: "#/components/schemas/ChangeKind"}}
        callback_url: {type: string, pattern: "^https://", maxLength: 2048}
        subscription_id: {type: string, format: uuid, readOnly: true}
        created_at: {$ref: "#/components/schemas/Time", readOnly: true}
        status: {enum: [active, disabled], readOnly: true}
        secret: {type: string, readOnly: true}
    Checkpoint:
      type: object
      required: [checkpoint_version, log_id, tree_size, root_hash, timestamp, signature]
      additionalProperties: false
      properties:
        checkpoint_version: {type: string}
        log_id: {type: string}
        tree_size: {type: integer, minimum: 0}
        root_hash: {$ref: "#/components/schemas/Hash"}
        timestamp: {$ref: "#/components/schemas/Time"}
        signature: {$ref: "#/components/schemas/Signature"}
    Inclusion:
      type: object
      required: [log_id, leaf_index, tree_size, inclusion_path, log_checkpoint]
      additionalProperties: false
      properties:
        log_id: {type: string}
        leaf_index: {type: integer, minimum: 0}
        leaf: {$ref: "#/components/schemas/Leaf"}
        tree_size: {type: integer, minimum: 1}
        inclusion_path: {$ref: "#/components/schemas/Hashes"}
        log_checkpoint: {$ref: "#/components/schemas/Checkpoint"}
    Consistency:
      type: object
      required: [log_id, first_tree_size, second_tree_size, consistency_path, log_checkpoint]
      additionalProperties: false
      properties:
        log_id: {type: string}
        first_tree_size: {type: integer, minimum: 1}
        second_tree_size: {type: integer, minimum: 1}
        consistency_path: {$ref: "#/components/schemas/Hashes"}
        log_checkpoint: {$ref: "#/components/schemas/Checkpoint"}
    Entries:
      type: object
      required: [log_id, start, entries]
      additionalProperties: false
      properties:
        log_id: {type: string}
        start: {type: integer, minimum: 0}
        entries:
          type: array
          maxItems: 256
          items:
            type: object
            required: [leaf_index, leaf_hash]
            additionalProperties: false
            properties:
              leaf_index: {type: integer, minimum: 0}
              leaf_hash: {$ref: "#/components/schemas/Hash"}
              leaf: {$ref: "#/components/schemas/Leaf"}
    Token:
      type: object
      required: [name, created_at]
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/TokenName"}
        token: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
    Capabilities:
      type: object
      required: [acdp_version, registry_did, supported_signature_algorithms, supported_did_methods, profiles, limits]
      additionalProperties: false
      properties:
        acdp_version: {const: 0.5.0}
        registry_did: {$ref: "#/components/schemas/DID"}
        supported_signature_algorithms: {$ref: "#/components/schemas/Strings"}
        supported_did_methods: {$ref: "#/components/schemas/Strings"}
        read_authentication_methods: {type: array, items: {enum: [bearer_jwt, bearer_static]}}
        profiles: {$ref: "#/components/schemas/Strings"}
        anonymous_public_reads: {type: boolean}
        supports_idempotency_key: {const: true}
        kedge_anchor_lookup: {const: true}
        kedge_copy_lookup: {const: true}
        kedge_bulk_reads: {const: true}
        kedge_derived_lookup: {const: true}
        kedge_key_lookup: {const: true}
        kedge_prefix_search: {const: true}
        kedge_withhold: {const: true}
        keyless:
          type: object
          description: Only where the registry attests keys.
          properties:
            accepted_oidc_issuers: {$ref: "#/components/schemas/Strings"}
            accepted_spiffe_trust_domains: {$ref: "#/components/schemas/Strings"}
            max_attestation_ttl_seconds: {const: 3600}
        limits:
          type: object
          additionalProperties: false
          properties:
            max_payload_bytes: {type: integer}
            max_embedded_bytes: {type: integer}
            idempotency_key_ttl_seconds: {type: integer}
            max_publish_per_minute: {type: integer}
            change_retention_seconds: {type: integer}
            max_change_filters: {type: integer}
            max_changes_page: {type: integer}
            max_change_bucket_length: {type: integer}
            max_subscriptions_per_requester: {type: integer}
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error:
          type: object
          required: [code, message]
          additionalProperties: false
          properties:
            code: {type: string, examples: [schema_violation, not_found, rate_limited]}
            message: {type: string}
            details: {type: object, properties: {reason: {type: string}, field: {type: string}}}
