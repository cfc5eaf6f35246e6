package promises

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// forPrograms are the packages that other programs use. The types of internal packages that they lead to are promised with them.
var forPrograms = []string{"tony", "tony/client", "tony/conf", "tony/history", "tony/yarnrpc"}

// unobtainable has types that some functions take, and that no other program can make.
const unobtainable = "tony/internal/store"

var unimportable = regexp.MustCompile(`^tony/(internal|e2e|cmd|examples)\b`)

func TestExportedNamesStay(t *testing.T) {
	compiled := map[string]string{}
	for line := range strings.Lines(run(t, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "tony/cmd/tony")) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	e := exports{seen: map[types.Type]bool{}}
	for path := range compiled {
		if (path != "tony" && !strings.HasPrefix(path, "tony/")) || unimportable.MatchString(path) {
			continue
		}
		p, err := packages.Import(path)
		check(t, err)
		e.follow = slices.Contains(forPrograms, path)
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				e.object(p.Scope().Lookup(name))
			}
		}
	}
	keep(t, "go.txt", e.lines)

	// A client calls the masters of earlier releases, and a borrower their lenders.
	api, err := packages.Import("tony/internal/api")
	check(t, err)
	var routes []string
	for _, name := range api.Scope().Names() {
		if route, ok := api.Scope().Lookup(name).(*types.Const); ok && strings.HasPrefix(name, "Route") {
			routes = append(routes, strings.Trim(route.Val().ExactString(), `"`))
		}
	}
	keep(t, "control-routes.txt", routes)
}

// exports describes each name, field and method in a line.
type exports struct {
	lines  []string
	seen   map[types.Type]bool
	follow bool
}

func (e *exports) add(format string, args ...any) {
	e.lines = append(e.lines, fmt.Sprintf(format, args...))
}

func short(p *types.Package) string { return strings.TrimPrefix(p.Path(), "tony/") }

func (e *exports) object(o types.Object) {
	name := short(o.Pkg()) + "." + o.Name()
	switch o := o.(type) {
	case *types.TypeName:
		if o.IsAlias() {
			e.add("%s = %s", name, e.spell(types.Unalias(o.Type())))
		} else {
			e.members(o.Type().(*types.Named))
		}
	case *types.Const:
		e.add("%s const %s", name, e.spell(o.Type()))
	default:
		e.add("%s %s", name, e.spell(o.Type()))
	}
}

func (e *exports) members(t *types.Named) {
	name := short(t.Obj().Pkg()) + "." + t.Obj().Name()
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		e.add("%s struct", name)
		for i := range underlying.NumFields() {
			field := underlying.Field(i)
			if !field.Exported() {
				continue
			}
			line := fmt.Sprintf("%s.%s %s", name, field.Name(), e.spell(field.Type()))
			if key, _, _ := strings.Cut(reflect.StructTag(underlying.Tag(i)).Get("json"), ","); key != "" {
				line += " json:" + key
			}
			e.add("%s", line)
		}
	case *types.Interface:
		e.add("%s interface of %d", name, underlying.NumMethods()) // one more would break its implementations
	default:
		e.add("%s %s", name, e.spell(underlying))
	}
	var receiver types.Type = t
	if !types.IsInterface(t) {
		receiver = types.NewPointer(t)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			e.add("%s.%s %s", name, method.Obj().Name(), e.spell(method.Type()))
		}
	}
}

// spell leaves out the names of parameters, which no caller depends on.
func (e *exports) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Signature:
		tuple := func(variables *types.Tuple) string {
			var spelled []string
			for v := range variables.Variables() {
				spelled = append(spelled, e.spell(v.Type()))
			}
			return strings.Join(spelled, ", ")
		}
		parameters := tuple(t.Params())
		if t.Variadic() {
			parameters += "..."
		}
		return strings.TrimSpace(fmt.Sprintf("func(%s) %s", parameters, tuple(t.Results())))
	case *types.Named:
		if p := t.Obj().Pkg(); e.follow && p != nil && unimportable.MatchString(p.Path()) && p.Path() != unobtainable && !e.seen[t] {
			e.seen[t] = true
			e.members(t)
		}
	case interface{ Elem() types.Type }:
		e.spell(t.Elem())
	}
	return types.TypeString(types.Unalias(t), short)
}
