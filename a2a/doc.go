// Package a2a signs the artifacts of an agent that is built on the official Go SDK for
// A2A, and checks them as their holder (RFC-ACDP-0022).
//
// The agent wraps its executor. Each artifact that it completes is then published as a
// record, and carries a link to that record in its metadata:
//
//	producer, err := a2a.NewProducer(a2a.Config{Signer: signer, Audience: []string{customer}})
//	...
//	handler := a2asrv.NewHandler(producer.Wrap(executor))
//
// Whoever holds the artifact later names the agents that they trust:
//
//	result := a2a.Verify(ctx, c, trust.Policy{Signers: []string{agent}}, a2a.Held{Artifact: artifact})
//	if err := result.Err(); err != nil {
//		log.Fatalf("%s: %v", result.Verdict(), err)
//	}
//
// A yes says who made the artifact, not that it is right. To check A2A's JSON without
// linking the SDK, call [trust.Decider.VerifyArtifact].
package a2a
