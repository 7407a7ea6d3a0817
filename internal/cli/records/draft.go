package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

const draftHelp = `DRAFT is a JSON file with any members of a record's body, or - for standard input.
Flags override it, and what neither gives gets a default, so a title is enough.
An anchor's uri and extra members are written in the draft.

A record is private unless --visibility or --audience says otherwise: publishing is
permanent. A new version must state, --keep or --drop what the old one asserts.

` + artifactHelp

// draftFlags are the flags of sign and publish, one for each field of a body.
type draftFlags struct {
	keyless identity.Keyless // only of publish

	set   *pflag.FlagSet
	draft acdp.Draft

	anchors, derivedFrom, dataRefs, embeds []string
	supersedes, metadata, period           string
	noAnchors, isDated                     bool
}

func (f *draftFlags) register(cmd *cobra.Command) {
	flags, d := pflag.NewFlagSet("record", pflag.ContinueOnError), &f.draft
	flags.StringVar(&d.Title, "title", "", "the record's title")
	flags.StringVar(&d.Type, "type", "", "analysis (the default), data_snapshot, prediction, alert, or NAMESPACE:NAME")
	flags.StringVar((*string)(&d.Visibility), "visibility", "", "public, restricted (the default with --audience) or private (the default)")
	flags.StringSliceVar(&d.Audience, "audience", nil, "a `DID` that may read the record (repeatable)")
	flags.StringArrayVar(&f.anchors, "anchor", nil, "an `ARTIFACT` that the record is about (repeatable)")
	flags.BoolVar(&f.noAnchors, "no-anchors", false, "give a new version no anchors although the old one has some")
	flags.StringSliceVar(&d.Tags, "tag", nil, "a `TAG` to find the record by (repeatable)")
	flags.StringSliceVar(&f.derivedFrom, "derived-from", nil, "the `CTX_ID` of a record that this one builds on (repeatable)")
	flags.StringVar(&f.supersedes, "supersedes", "", "the `CTX_ID` of the version that this one replaces")
	flags.BoolVar(&d.Keep, "keep", false, "give a new version all of the old one that is neither stated nor dropped")
	flags.StringSliceVar(&d.Drop, "drop", nil, "a `MEMBER` of the old version to go without, such as expires_at (repeatable)")
	flags.StringVar(&d.Summary, "summary", "", "a line for search results")
	flags.StringVar(&d.Description, "description", "", "the long form")
	flags.StringVar(&d.Domain, "domain", "", "the subject domain")
	flags.StringSliceVar(&d.Contributors, "contributor", nil, "a `DID` to credit, which gains no rights (repeatable)")
	flags.StringVar(&f.metadata, "metadata", "", "a `JSON` object, or @FILE")
	flags.StringVar(&d.SchemaURI, "schema-uri", "", "the `URI` of the metadata's JSON Schema")
	flags.StringArrayVar(&f.dataRefs, "data-ref", nil, "where data is: a `URI`, a JSON object or @FILE (repeatable)")
	flags.StringArrayVar(&f.embeds, "embed", nil, "a `FILE` of at most 64 KB to carry in the record (repeatable)")
	flags.StringVar(&f.period, "data-period", "", "the time that the data covers: `START/END`")
	flags.BoolVar(&f.isDated, "dated", false, "sign the present time as the data period, for a policy with a maximum age")
	flags.Var(cmdline.Time(&d.ExpiresAt), "expires-at", "when the record stops being current")
	f.set, flags.SortFlags, cmd.Flags().SortFlags = flags, false, false
	cmd.Flags().AddFlagSet(flags)
	cmd.MarkFlagsMutuallyExclusive("anchor", "no-anchors")
	cmd.MarkFlagsMutuallyExclusive("data-period", "dated")
	_ = cmd.RegisterFlagCompletionFunc("visibility", cobra.FixedCompletions([]string{"public", "restricted", "private"}, cobra.ShellCompDirectiveNoFileComp))
}

// firstGiven returns the name of a record flag on the command line, or "".
func (f *draftFlags) firstGiven() (name string) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && name == "" {
			name = flag.Name
		}
	})
	return name
}

// maxDraftBytes leaves room for indentation and escapes around a record's 1 MiB.
const maxDraftBytes = 8 << 20

// readSmallJSON reads a draft, or a part of one.
func readSmallJSON(stdio *console.Console, path string) (canon.Value, error) {
	file, err := stdio.Open(path)
	if err != nil {
		return canon.Value{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxDraftBytes+1))
	if len(text) > maxDraftBytes {
		err = textfile.TooLargeError(maxDraftBytes)
	}
	return parseDraft(path, text, err)
}

func parseDraft(path string, text []byte, readErr error) (canon.Value, error) {
	if _, isLarge := errors.AsType[textfile.TooLargeError](readErr); isLarge {
		readErr = exit.WithFix(readErr, "a record has at most 1 MiB; use --anchor for a file of any size")
	}
	if readErr != nil {
		return canon.Value{}, exit.InFile(path, readErr)
	}
	document, err := canon.Parse(text)
	return document, exit.InFile(path, err)
}

// A noter takes what the user should know about one record.
type noter interface{ Note(message string) }

// A drafter signs drafts under the same flags. It is safe for concurrent use.
type drafter struct {
	flags *draftFlags
	// These do their work once, when it is first needed.
	shared  func() (*sharedParts, error)
	connect func() (*client.Client, error)
}

// sharedParts are what the flags add to every draft.
type sharedParts struct {
	draft   acdp.Draft
	anchors []anchor.Digest
	signer  *did.Signer
}

func newDrafter(ctx context.Context, stdio *console.Console, user *identity.User, conn *connection.Options, f *draftFlags) *drafter {
	connect := sync.OnceValues(conn.QuietClient)
	return &drafter{flags: f, connect: connect, shared: sync.OnceValues(func() (_ *sharedParts, err error) {
		parts := &sharedParts{draft: f.draft}
		if err := errors.Join(f.readLinks(&parts.draft), readAnchors(ctx, stdio, f, parts), readData(stdio, f, &parts.draft)); err != nil {
			return nil, err
		}
		parts.signer, err = f.signer(ctx, user, connect)
		return parts, err
	})}
}

func (f *draftFlags) signer(ctx context.Context, user *identity.User, connect func() (*client.Client, error)) (*did.Signer, error) {
	if !f.keyless.IsSet {
		return user.Signer()
	}
	c, err := connect()
	if err != nil {
		return nil, err
	}
	signer, err := f.keyless.Signer(ctx, user, c)
	if _, isUnanswered := errors.AsType[*client.UnreachableError](err); isUnanswered || acdp.CodeOf(err) != "" {
		err = connection.WriteError(err)
	}
	return signer, err
}

// sign signs what a draft and the flags describe.
func (d *drafter) sign(ctx context.Context, stdio noter, base canon.Value) (*acdp.Request, error) {
	f := d.flags
	if f.draft.Title == "" && !base.Exists() && !f.draft.Keep {
		return nil, exit.WithFix(errors.New("a record needs a title"), "pass --title, or a DRAFT file")
	}
	parts, err := d.shared()
	if err != nil {
		return nil, stopError{err}
	}
	draft, signer := parts.draft, parts.signer
	draft.Base = base
	for _, digest := range parts.anchors {
		draft.Anchors = append(draft.Anchors, anchorFor(digest, base))
	}
	if draft.Supersedes, err = readPredecessor(ctx, stdio, d.connect, f.supersedes, base); err != nil {
		return nil, err
	}
	request, err := draft.Sign(signer)
	if omitted, ok := errors.AsType[*acdp.OmittedError](err); ok {
		return nil, withOmissionFix(omitted, draft.Supersedes)
	}
	switch {
	case acdp.CodeOf(err) == acdp.NotAuthorized:
		return nil, exit.No.Because(err)
	case err != nil:
		return nil, err
	}
	noteReplacedAnchors(stdio, draft, request)
	noteLostLabels(stdio, draft, request)
	return request, checkExpiry(stdio, request, f.set.Changed("expires-at") || !base.Get("expires_at").Exists())
}

// checkExpiry refuses a record that would never be current. A file may spell one out,
// as when old records are brought in, and then gets a note.
func checkExpiry(stdio noter, request *acdp.Request, isFromFlags bool) error {
	expiry := request.ExpiresAt()
	if !request.Body().Get("expires_at").Exists() || expiry.After(time.Now()) {
		return nil
	}
	problem := "the record would be expired from the start: " + acdp.FormatTime(expiry) + " is in the past"
	if isFromFlags {
		return exit.WithFix(errors.New(problem), "pass a later --expires-at; a day alone means its first moment, in UTC")
	}
	stdio.Note(problem)
	return nil
}

func noteReplacedAnchors(stdio noter, draft acdp.Draft, request *acdp.Request) {
	for _, written := range draft.Base.Get("anchors").Elements() {
		if scheme, hash := written.Get("scheme").Text(), written.Get("content_hash").Text(); !request.HasAnchor(scheme, hash) {
			stdio.Note(fmt.Sprintf("the flags replace the draft's anchors, so %s=%s is left out", scheme, hash))
		}
	}
}

func (f *draftFlags) readLinks(draft *acdp.Draft) error {
	for _, argument := range f.derivedFrom {
		id, err := cmdline.ParseID(argument)
		if err != nil {
			return fmt.Errorf("--derived-from: %w", err)
		}
		draft.DerivedFrom = append(draft.DerivedFrom, id)
	}
	return nil
}

func readAnchors(ctx context.Context, stdio *console.Console, f *draftFlags, parts *sharedParts) error {
	if f.noAnchors {
		parts.draft.Anchors = []acdp.Anchor{}
	}
	if len(f.anchors) > acdp.MaxAnchors {
		return fmt.Errorf("a record can have at most %d anchors", acdp.MaxAnchors)
	}
	for _, argument := range f.anchors {
		digest, err := readArtifact(ctx, stdio, argument)
		if err != nil {
			return err
		}
		parts.anchors = append(parts.anchors, digest)
	}
	return nil
}

// anchorFor keeps the uri and extra members that the draft gives the same artifact.
func anchorFor(digest anchor.Digest, base canon.Value) acdp.Anchor {
	for _, written := range base.Get("anchors").Elements() {
		if digest.Check(written) == anchor.Match {
			members := map[string]any{}
			maps.Copy(members, digest.Extra)
			for name, value := range written.Members() {
				members[name] = value
			}
			return acdp.Anchor{Extra: members}
		}
	}
	return digest.Anchor()
}

func readData(stdio *console.Console, f *draftFlags, draft *acdp.Draft) (err error) {
	if f.metadata != "" {
		if draft.Metadata, err = readJSONFlag(stdio, "metadata", f.metadata); err != nil {
			return err
		}
	}
	if now := time.Now(); f.isDated {
		draft.DataPeriod = acdp.Period{Start: now, End: now}
	}
	if f.period != "" {
		start, end, _ := strings.Cut(f.period, "/")
		if err := cmp.Or(cmdline.Time(&draft.DataPeriod.Start).Set(start), cmdline.Time(&draft.DataPeriod.End).Set(end)); err != nil {
			return fmt.Errorf("--data-period needs START/END: %w", err)
		}
	}
	for _, argument := range f.dataRefs {
		ref, err := readDataRef(stdio, argument)
		if err != nil {
			return err
		}
		draft.DataRefs = append(draft.DataRefs, ref)
	}
	for _, path := range f.embeds {
		ref, err := readEmbedded(stdio, path)
		if err != nil {
			return err
		}
		draft.DataRefs = append(draft.DataRefs, ref)
	}
	return nil
}

func readDataRef(stdio *console.Console, argument string) (acdp.DataRef, error) {
	if !strings.HasPrefix(argument, "{") && !strings.HasPrefix(argument, "@") {
		return acdp.DataRef{Location: argument}, nil
	}
	written, err := readJSONFlag(stdio, "data-ref", argument)
	ref := acdp.DataRef{Type: written.Get("type").Text(), Extra: map[string]any{}}
	for name, value := range written.Members() {
		ref.Extra[name] = value
	}
	return ref, err
}

func readEmbedded(stdio *console.Console, path string) (acdp.DataRef, error) {
	file, err := stdio.Open(path)
	if err != nil {
		return acdp.DataRef{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, acdp.MaxEmbeddedBytes+1))
	if len(data) > acdp.MaxEmbeddedBytes {
		err = exit.WithFix(fmt.Errorf("larger than the limit of %d bytes for embedded data", acdp.MaxEmbeddedBytes), "use --anchor for a file of any size")
	}
	return acdp.DataRef{Embedded: data}, exit.InFile(path, err)
}

// readJSONFlag reads a flag's value that is JSON text, or @FILE.
func readJSONFlag(stdio *console.Console, flag, value string) (canon.Value, error) {
	if path, ok := strings.CutPrefix(value, "@"); ok {
		return readSmallJSON(stdio, path)
	}
	parsed, err := canon.Parse([]byte(value))
	return parsed, exit.InFile("--"+flag, err)
}
