package trust

import "github.com/kedge-acdp/kedge/acdp"

// Verdict says whether a record stands. One that is superseded or expired does, though
// it is not current.
func (s Standing) Verdict() Verdict {
	switch s {
	case Standing(acdp.Active), Standing(acdp.Superseded), Standing(acdp.Expired):
		return Yes
	case Standing(acdp.Retracted), Revoked, NotInForce, Forked, Withheld, Invalid:
		return No
	}
	return Undecided
}
