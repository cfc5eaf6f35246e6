package hadoopauth

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzNames(f *testing.F) {
	f.Add(`RULE:[2:$1@$0](nn@.*\.TEST)s/(.*)@.*/$1x/g/L DEFAULT`, "nn/host@A.TEST")
	f.Add("{nn,hdfs}/*.[a-c]?@A.TEST", "nn/host.b1")
	f.Add(strings.Repeat("{,}", 40), "nn")
	f.Add("nn host", "nn/host")
	f.Add(Token{Kind: HDFSToken, Identifier: []byte("id")}.URLString(), "alice")
	f.Fuzz(func(t *testing.T, setting, principal string) {
		if short, _, err := shortName(setting, "A.TEST", principal); err == nil && !strings.ContainsAny(principal, "/@") && short != principal {
			t.Errorf("a plain name becomes %q", short)
		}
		if matchesGlob(setting, principal) && !strings.ContainsAny(setting, `*?[{\@`) && setting != principal {
			t.Error("a plain pattern matches another name")
		}
		if token, err := ParseURLString(setting); err == nil {
			if again, err := ParseURLString(token.URLString()); err != nil || again.Kind != token.Kind || !bytes.Equal(again.Identifier, token.Identifier) {
				t.Errorf("%+v is read back as %+v, %v", token, again, err)
			}
		}
	})
}
