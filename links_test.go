package tony

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	relativeLink = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	namedPage    = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
)

func TestEveryLinkBetweenPagesLeadsSomewhere(t *testing.T) {
	for _, page := range filesEndingIn(t, ".md") {
		for _, link := range relativeLink.FindAllStringSubmatch(prose(t, page), -1) {
			path, anchor, _ := strings.Cut(link[1], "#")
			if path == "" {
				path = filepath.Base(page)
			}
			checkTarget(t, page, filepath.Join(filepath.Dir(page), path), anchor)
		}
	}
}

func TestEveryPageThatTheSourceNamesExists(t *testing.T) {
	for _, source := range filesEndingIn(t, ".go", ".py", ".sh", ".xml", ".html", ".properties", ".service", ".txtar", "Makefile") {
		for _, name := range namedPage.FindAllString(contents(t, source), -1) {
			path, anchor, _ := strings.Cut(name, "#")
			checkTarget(t, source, path, anchor)
		}
	}
}

func checkTarget(t *testing.T, from, path, anchor string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%s: %v", from, err)
	} else if anchor != "" && !slices.Contains(anchors(t, path), anchor) {
		t.Errorf("%s: %s has no heading #%s", from, path, anchor)
	}
}

// anchors are a page's headings, as GitHub spells them in links.
func anchors(t *testing.T, page string) (all []string) {
	for _, title := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return all
}

func prose(t *testing.T, page string) string {
	return fencedCode.ReplaceAllString(contents(t, page), "")
}

func contents(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func filesEndingIn(t *testing.T, endings ...string) (found []string) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && isForeign(path) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) }) {
			found = append(found, path)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d files: %v", len(found), err)
	}
	return found
}

// isForeign tells build outputs, and the Python environments that the examples have users make here.
func isForeign(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "bin", "python"))
	return err == nil || slices.Contains([]string{".git", "bin", "dist"}, folder)
}
