"""Lets Kedge's tests call the reference's Python package, as ../rust does its crates."""

import base64
import json
import sys

import acdp

# The members of a draft that the package takes as JSON text.
AS_TEXT = {"anchors", "data_period", "data_refs", "metadata"}


class Peer:
    def signer(self, algorithm, seed, did, key_id):
        producer = acdp.AcdpProducer if algorithm == "ed25519" else acdp.AcdpP256Producer
        seed = base64.b64decode(seed)
        if did.startswith("did:key:"):
            self.producer = producer.from_seed_did_key(seed)
        else:
            self.producer = producer.from_seed(seed, did, key_id)

    def sign(self, text):
        draft = {name: json.dumps(value) if name in AS_TEXT else value for name, value in json.loads(text).items()}
        return self.producer.build_publish_request(context_type=draft.pop("type"), **draft)

    def canonicalize(self, text):
        return acdp.AcdpCanonicalizer.canonicalize(text)

    def verify(self, text):
        if not acdp.AcdpVerifier.verify_body_offline(text):
            raise ValueError("the body does not verify")
        return json.loads(text)["content_hash"]


peer = Peer()
for line in sys.stdin.buffer:
    question = json.loads(line)
    try:
        answer = {"ok": getattr(peer, question.pop("op"))(**question)}
    except (ValueError, RuntimeError) as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
