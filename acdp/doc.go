// Package acdp builds, signs and verifies the records of the Agent Context
// Distribution Protocol, version 0.5.0. It does no I/O: package client connects it
// to registries.
//
// # Signing
//
// Fill in a [Draft] and call its Sign method. A title is enough. The result is a
// [Request], ready to publish.
//
// # Verifying
//
// [Parse] reads a publish request, a body or an envelope as [Unverified].
// [Verifier.Verify] checks it and returns a [Report] with one verdict for each
// [Stage]. [Report.Record] gives the [Record] only if it is authentic and still
// stands. Nothing else in a program can make a Record, so a function that takes one
// knows that it was verified.
//
// An error means either no or perhaps: a forged record is not the same as a
// registry that is down. [OutcomeOf] tells them apart, and [CodeOf] gives the
// protocol's name for the cause.
//
// # Running a registry
//
// Package registry is a whole one. [ParseRequest] and [Verifier.Admit] are its checks
// on a publish request.
//
// # Compatibility
//
// Members that this version does not know are kept, hashed and returned on reading,
// and refused in a publish request. Unknown statuses, event types and anchor schemes
// are passed on and change no verdict.
package acdp
