package kerberos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoKDC marks a failure that a later try may not meet.
var ErrNoKDC = errors.New("no KDC answers")

// explain goes by the text of an error, since the library keeps nothing else of the KDC's answer.
func (l *Login) explain(err error, service, realm string) error {
	text := err.Error()
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	last := text[strings.LastIndex(text, ": ")+1:]
	switch kdcs := l.config.KDCs[realm]; {
	case has("KRB_AP_ERR_SKEW", "KRB_AP_ERR_TKT_NYV", "KDC_ERR_NEVER_VALID", "clock skew"):
		return fmt.Errorf("this machine's clock is too far from that of the KDC of %s; set it right, as with NTP", realm)
	case has("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know %s, of %s; check the name, or ask its administrator", l.Principal, l.Source)
	case has("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know the service %s; check the server's principal in the cluster's files, and [domain_realm] in %s", service, l.config.Source)
	case has("KDC_ERR_CLIENT_REVOKED", "KDC_ERR_KEY_EXPIRED", "KDC_ERR_NAME_EXP"):
		return fmt.Errorf("the account %s is locked or has expired; ask the KDC's administrator", l.Principal)
	case has("KRB_AP_ERR_TKT_EXPIRED"):
		return fmt.Errorf("the KDC says that the ticket of %s has expired; run kinit, and check this machine's clock", l.Principal)
	case has("KDC_ERR_ETYPE_NOSUPP"):
		return fmt.Errorf("%s and %s have no cipher in common; check permitted_enctypes in %s, or ask the KDC's administrator for AES keys", l.Principal, service, l.config.Source)
	case has("KDC_ERR_PREAUTH_FAILED", "matching key not found", "error decrypting EncPart of AS_REP"):
		return fmt.Errorf("%s is out of date for %s, as after a change of password; ask for a new keytab", l.Source, l.Principal)
	case has("Networking_Error", "Configuration_Error") && len(kdcs) == 0:
		return fmt.Errorf("%w for the realm %s: %s lists none, and DNS gave none that does; point KRB5_CONFIG at the cluster's krb5.conf", ErrNoKDC, realm, l.config.Source)
	case has("Networking_Error"):
		return fmt.Errorf("%w at %s (%s); check the network, and the realm %s in %s", ErrNoKDC, strings.Join(kdcs, ", "), strings.Trim(last, " ()"), realm, l.config.Source)
	}
	return fmt.Errorf("the KDC gave %s no ticket for %s: %w; try kinit and kvno, which may say more", l.Principal, service, err)
}
