package conf

import (
	"strings"
	"unicode"
)

// ACL names who is let in.
type ACL struct {
	Everyone      bool     `json:",omitempty"`
	Users, Groups []string `json:",omitempty"`
}

// parseHadoopACL reads "user,user group,group". A leading space means that there are no users.
func parseHadoopACL(text string) ACL {
	users, groups, _ := strings.Cut(text, " ")
	return ACL{strings.TrimSpace(text) == "*", splitList(users), splitList(groups)}
}

// String gives the list as Hadoop writes one.
func (a ACL) String() string {
	if a.Everyone {
		return "*"
	}
	return strings.Join(a.Users, ",") + " " + strings.Join(a.Groups, ",")
}

func readViewers(v *values) ACL { return readACL(v, "tony.application.view-acls") }

// readACL marks groups with @, because Hadoop's own syntax hangs on a space that is easily lost.
func readACL(v *values, key string) (acl ACL) {
	for _, name := range v.list(key) {
		switch group, isGroup := strings.CutPrefix(name, "@"); {
		case name == "*":
			acl.Everyone = true
		case group == "" || strings.ContainsFunc(name, unicode.IsSpace):
			v.reject(key, "separate names with commas, and put @ before a group's, as in alice,@research")
		case isGroup:
			acl.Groups = append(acl.Groups, group)
		default:
			acl.Users = append(acl.Users, name)
		}
	}
	return acl
}
