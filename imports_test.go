package tony

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the product's packages. Each may import only those on earlier lines.
var layers = []string{
	"",
	"internal/lazyregexp internal/bounded internal/timespan",
	"conf internal/watch internal/process internal/pb internal/plaintext",
	"internal/api internal/azkaban internal/kerberos internal/endpoint",
	"internal/nvidia internal/loan internal/link internal/framework internal/hadoopauth internal/localjob",
	"internal/ipc internal/hive",
	"internal/store",
	"internal/stage internal/dataset internal/checkpoint",
	"yarnrpc history appmaster/core appmaster/placement",
	"internal/joblogs internal/tables history/page",
	"appmaster taskexecutor client history/portal",
	"appmaster/yarn appmaster/local appmaster/borrowed",
	"cmd/tony",
}

var soleImporters = map[string]string{
	"github.com/urfave/cli/v2":                 "tony/cmd/tony",
	"github.com/colinmarc/hdfs/v2":             "tony/internal/store",
	"golang.org/x/oauth2/google":               "tony/internal/store",
	"github.com/jcmturner/gokrb5/v8/client":    "tony/internal/kerberos",
	"github.com/linkedin/goavro/v2":            "tony/history tony/internal/tables",
	"github.com/beltran/gohive/hive_metastore": "tony/internal/hive",
}

func layer(path string) int {
	if path == "tony" {
		return 0
	}
	return slices.IndexFunc(layers, func(line string) bool {
		return slices.Contains(strings.Fields(line), strings.TrimPrefix(path, "tony/"))
	})
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}{{if .Module.Main}}{{.ImportPath}} {{join .Imports \" \"}}{{end}}{{end}}", "./cmd/tony").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		path := words[0]
		if layer(path) < 0 {
			t.Errorf("%s has no layer", path)
		}
		for _, imported := range words[1:] {
			if layer(imported) >= layer(path) || (soleImporters[imported] != "" && !slices.Contains(strings.Fields(soleImporters[imported]), path)) {
				t.Errorf("%s must not import %s", path, imported)
			}
			if path == "tony/appmaster/core" && slices.Contains([]string{"os", "io", "net", "net/http", "sync", "log/slog"}, imported) {
				t.Errorf("the core must do no I/O, and it imports %s", imported)
			}
		}
	}
}
