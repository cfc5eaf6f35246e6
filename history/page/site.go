package page

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// site writes the links of one page, relative to its address.
type site struct {
	// Root leads to the portal's list, or to the master's main page.
	Root string
	Live bool
}

// siteKey finds a site in the context of a request to a master.
type siteKey struct{}

func siteOf(r *http.Request) site {
	if s, ok := r.Context().Value(siteKey{}).(site); ok {
		return s
	}
	return site{Root: pathToRoot(r)}
}

func pathToRoot(r *http.Request) string {
	return cmp.Or(strings.Repeat("../", max(0, strings.Count(r.URL.EscapedPath(), "/")-1)), "./")
}

// Asset links to a file of ServeAsset.
func (s site) Asset(name string) string { return s.Root + "assets/" + name + "?v=" + assetVersion() }

// Job links to a job's main page, with pairs of parameter and value, as do Logs and Config to theirs.
func (s site) Job(id string, query ...string) string { return s.page("jobs/", "", id, query) }

func (s site) Logs(id string, query ...string) string { return s.page("logs/", "logs", id, query) }

func (s site) Config(id string) string { return s.page("config/", "configuration", id, nil) }

func (s site) page(inPortal, inMaster, id string, query []string) string {
	if s.Live {
		return withQuery(s.Root+inMaster, query...)
	}
	return withQuery(s.Root+inPortal+url.PathEscape(id), query...)
}

// withQuery leaves out the parameters that have no value.
func withQuery(address string, pairs ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	if len(values) == 0 {
		return address
	}
	return address + "?" + values.Encode()
}

// choice is one of a row of links, or an option of a menu.
type choice struct {
	Label, Value string
	Current      bool
}

// pager says which rows a page has, and links to its neighbours. A Total of zero is unknown.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

func newPager(page, pageSize, shown, total int, more bool, link func(page string) string) pager {
	p := pager{First: (page-1)*pageSize + 1, Last: (page-1)*pageSize + shown, Total: total}
	if page > 1 {
		p.Previous = link(strconv.Itoa(page - 1))
	}
	if more {
		p.Next = link(strconv.Itoa(page + 1))
	}
	return p
}

// paginate gives the last page for one past the end.
func paginate[T any](all []T, page, pageSize int, link func(page string) string) ([]T, pager) {
	page = max(1, min(page, (len(all)+pageSize-1)/pageSize))
	end := min(page*pageSize, len(all))
	rows := all[(page-1)*pageSize : end]
	return rows, newPager(page, pageSize, len(rows), len(all), end < len(all), link)
}
