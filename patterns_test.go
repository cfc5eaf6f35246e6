package tony

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A lazy pattern that is invalid would panic only when some rare path first used it.
func TestEveryLazyPatternCompiles(t *testing.T) {
	found := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, is := node.(*ast.CallExpr); is && isLazyPattern(call) {
				found++
				if _, err := regexp.Compile(textOf(call.Args[0])); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d patterns: %v", found, err)
	}
}

func isLazyPattern(call *ast.CallExpr) bool {
	function, is := call.Fun.(*ast.SelectorExpr)
	if !is {
		return false
	}
	owner, is := function.X.(*ast.Ident)
	return is && owner.Name == "lazyregexp"
}

// textOf puts a plain letter for any part that is not written out.
func textOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value)
		return text
	case *ast.BinaryExpr:
		return textOf(e.X) + textOf(e.Y)
	}
	return "x"
}
