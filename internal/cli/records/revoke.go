package records

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// A theft is what kedge revoke declares.
type theft struct {
	fingerprint string
	keyDID      string // if the key was given as its did:key
	since       time.Time
	controller  string
	reason      string
}

// RevokeCommand returns kedge revoke.
func RevokeCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var t theft
	cmd := &cobra.Command{
		Use:   "revoke FINGERPRINT --since TIME",
		Short: "Declare a key stolen",
		Long: `Publish that a key has been in other hands since a time. From then on, a record by that
key stands only where a receipt dates it before that time, and the key can neither write
nor log in at the registry. Nothing undoes this, and a later revocation can only move the
time earlier.

A did:web signs with another key of its DID document. For a did:key, or a producer who
has lost every key, the registry's operator attests it with --as-registry. That covers
each DID that has used the key there, with one revocation each.

FINGERPRINT is sha256:HEX, as kedge did and every receipt give it, or the key's did:key.`,
		Example: `  kedge revoke sha256:HEX --since 2026-03-01 --did did:web:example.com --key new.key
  kedge revoke did:key:z6Mk... --since 2026-03-01T09:00:00Z --as-registry --key registry.key`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().Var(cmdline.Time(&t.since), "since", "the earliest time at which someone else may have had the key")
	cmd.Flags().StringVar(&t.controller, "controller", "", "with --as-registry, also cover this `DID`, whether or not it has used the key")
	cmd.Flags().StringVar(&t.reason, "reason", "", "what happened")
	_ = cmd.MarkFlagRequired("since")
	asRegistry := asRegistryFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if t.fingerprint, t.keyDID, err = cmdline.ParseKey(args[0]); err != nil {
			return err
		}
		if err := t.check(); err != nil {
			return err
		}
		r := &revoker{theft: t, stdio: stdio, conn: conn}
		if r.client, err = conn.QuietClient(); err != nil {
			return err
		}
		if *asRegistry {
			user.ActAsRegistry(r.client.Authority())
		}
		if r.signer, err = user.Signer(); err != nil {
			return err
		}
		if r.signer.DID() == acdp.RegistryDID(r.client.Authority()) {
			return r.revokeAsRegistry(cmd.Context())
		}
		return r.revokeOwnKey(cmd.Context())
	}
	return cmd
}

func (t theft) check() error {
	if t.since.After(time.Now()) {
		return exit.WithFix(errors.New("--since is in the future, which would leave the key valid until then"), "if in doubt, choose an earlier time")
	}
	if t.controller == "" {
		return nil
	}
	if owner, err := did.ParseKey(t.controller); err == nil && owner.Fingerprint() != t.fingerprint {
		return fmt.Errorf("the key of %s has the fingerprint %s, so this would revoke nothing", t.controller, owner.Fingerprint())
	}
	return cmdline.CheckDIDs("controller", t.controller)
}

// A revoker publishes the revocations of one theft.
type revoker struct {
	theft
	stdio  *console.Console
	conn   *connection.Options
	client *client.Client
	signer *did.Signer
}

func (r *revoker) revokeOwnKey(ctx context.Context) error {
	if did.IsKey(r.signer.DID()) {
		return exit.WithFix(errors.New("a did:key cannot revoke: it has one key, and nobody revokes another's"),
			"sign as a did:web with --did, or have the registry's operator run this with --as-registry")
	}
	r.noteIfUnlisted(ctx, r.signer.DID())
	result, err := r.revokeFor(ctx, r.controller)
	if err != nil {
		return err
	}
	return r.print(result)
}

// A revocationResult is a revocation that a search of the registry finds.
type revocationResult struct {
	ID          acdp.ID         `json:"ctx_id"`
	Lineage     acdp.LineageID  `json:"lineage_id"`
	Version     int64           `json:"version"`
	CreatedAt   string          `json:"created_at"`
	ContentHash string          `json:"content_hash"`
	Replayed    bool            `json:"replayed"`
	Receipt     json.RawMessage `json:"registry_receipt,omitempty"`
	Controller  string          `json:"controller"`
	Hit         *client.KeyUse  `json:"hit,omitempty"`
}

// revokeFor publishes one revocation unless it is there, and confirms that a verifier finds it.
func (r *revoker) revokeFor(ctx context.Context, controller string) (*revocationResult, error) {
	request, err := acdp.RevocationDraft(r.fingerprint, r.since, controller, r.reason).Sign(r.signer)
	if err != nil {
		return nil, err
	}
	controller = cmp.Or(controller, r.signer.DID())
	if earlier, _ := r.find(ctx, controller, request); earlier != nil {
		earlier.Replayed = true
		return earlier, nil
	}
	if _, err := r.client.Publish(ctx, request); err != nil {
		return nil, connection.WriteError(err)
	}
	result, unfinished := r.find(ctx, controller, request)
	if result == nil {
		return nil, exit.Undecided.Because(exit.WithFix(
			fmt.Errorf("the revocation for %s is stored, but: %w", controller, cmp.Or(unfinished, errors.New("a search does not find it"))),
			"it is safe to run the same command again"))
	}
	return result, nil
}

func (r *revoker) find(ctx context.Context, controller string, request *acdp.Request) (*revocationResult, error) {
	revocations, unfinished := r.client.Revocations(ctx, r.client.Authority(), controller)
	for _, revocation := range revocations {
		if record := revocation.Record(); record.ContentHash() == request.ContentHash() {
			result := &revocationResult{
				ID: record.ID(), Lineage: record.Lineage(), Version: record.Version(), CreatedAt: acdp.FormatTime(record.CreatedAt()),
				ContentHash: record.ContentHash(), Controller: controller,
			}
			if record.Receipt() != nil {
				result.Receipt = record.Receipt().JSON()
			}
			return result, nil
		}
	}
	return nil, unfinished
}

func (r *revoker) print(result *revocationResult) error {
	if r.stdio.JSON {
		return r.stdio.PrintJSON(result)
	}
	sentence := "Revoked for " + result.Controller
	if result.Replayed {
		sentence = "Already revoked for " + result.Controller
	}
	if hit := result.Hit; hit != nil {
		sentence += fmt.Sprintf(": it hits %s and %s", console.Counted(hit.Records, "record"), console.Counted(hit.Events, "event"))
	}
	r.stdio.Stderr.Line("%s", terminal.Safe(sentence))
	r.stdio.Stdout.Line("%s", result.ID)
	return nil
}

// noteIfUnlisted catches a mistyped fingerprint, which would leave the stolen key standing.
func (r *revoker) noteIfUnlisted(ctx context.Context, controller string) {
	if !did.IsWeb(controller) {
		return
	}
	if isListed, err := r.isKeyOf(ctx, controller); err == nil && !isListed {
		r.stdio.Note("the DID document of " + controller + " lists no key with this fingerprint: check that it is the right one")
	}
}

// isKeyOf reports whether the document of a did:web lists the stolen key, current or retired.
func (r *revoker) isKeyOf(ctx context.Context, id string) (bool, error) {
	network, err := r.conn.Network()
	if err != nil {
		return false, err
	}
	resolver, err := client.NewResolver(network)
	if err != nil {
		return false, err
	}
	document, err := resolver.Resolve(ctx, id)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(document.Methods(), func(m did.Method) bool { return m.Key.Fingerprint() == r.fingerprint }), nil
}
