// Package borrow is canon.Parse without an allocation, for a document that is needed
// only briefly. A value that is kept too long turns into another caller's document,
// which is why package canon does not offer this to everyone.
package borrow

// A Loan is the memory of one parsed document.
type Loan interface{ Release() }

// lender is a func([]byte) (canon.Value, Loan, error). Package canon imports this one,
// so its type cannot be written here.
var lender any

// From is for package canon to call, once, as it starts.
func From[Value any](lend func(text []byte) (Value, Loan, error)) { lender = lend }

// Parse hands use a canon.Value. Neither it nor its parts may be used after use
// returns; strings and text taken from them stay valid.
func Parse[Value any](text []byte, use func(Value) error) error {
	value, loan, err := lender.(func([]byte) (Value, Loan, error))(text)
	defer loan.Release()
	if err != nil {
		return err
	}
	return use(value)
}
