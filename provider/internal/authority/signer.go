package authority

import "slices"

// Signer is the CA whose certificate the API server presents.
func (a Authorities) Signer() CA {
	if a.Phase == Appended {
		return a.Outgoing
	}
	return a.Newest
}

// LacksSigner reports whether a node with this bundle would refuse the API server. It is false in doubt.
func (a Authorities) LacksSigner(bundle string) bool {
	return a.Signer().Data != "" && !a.Signer().isIn(bundle)
}

// Overlap reports whether two bundles have a certificate in common.
func Overlap(a, b string) bool {
	second := certificates(b)
	return slices.ContainsFunc(certificates(a), func(one string) bool { return slices.Contains(second, one) })
}
