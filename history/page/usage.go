package page

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"tony/history"
)

// maxShares is how many rows a table has before it sums up the rest.
const maxShares = 100

// Usage is the GPU time of a period. Of Query, only Days counts.
type Usage struct {
	Portal
	Query Query
	// Users and Queues may be in any order.
	Users, Queues []Share
}

// Share is what one user's jobs, or one queue's, held.
type Share struct {
	Name     string
	Jobs     int
	GPUHours float64
	// GPUTime divides GPUHours.
	GPUTime history.GPUTime
}

type usageView struct {
	frame
	Periods []choice
	Total   Share
	Tables  []shareTable
}

type shareTable struct {
	// By is user or queue.
	By   string
	Rows []shareRow
}

type shareRow struct {
	Share
	Link, Bar, OfTotal string
}

// ServeUsage answers with GPU-hours by user and by queue.
func ServeUsage(w http.ResponseWriter, r *http.Request, usage Usage) {
	s, days := siteOf(r), strconv.Itoa(usage.Query.Days)
	render(w, http.StatusOK, "usage", usageView{
		frame:   frame{Site: s, Portal: usage.Portal, Title: "GPU usage", Section: "usage"},
		Periods: menu([]string{"1", "7", "30", "90", "365", "0"}, days, periodLabel),
		Total:   sum("", usage.Users),
		Tables:  []shareTable{newShareTable(s, "user", days, usage.Users), newShareTable(s, "queue", days, usage.Queues)},
	})
}

func newShareTable(s site, by, days string, shares []Share) shareTable {
	shares = slices.SortedFunc(slices.Values(shares), func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.GPUHours, a.GPUHours), cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Name, b.Name))
	})
	table, total := shareTable{By: by}, sum("", shares)
	add := func(one Share, link string) {
		row := shareRow{Share: one, Link: link, Bar: share(one.GPUHours / total.GPUHours)}
		if total.GPUHours > 0 {
			row.OfTotal = percent(100 * one.GPUHours / total.GPUHours)
		}
		table.Rows = append(table.Rows, row)
	}
	for _, one := range shares[:min(len(shares), maxShares)] {
		if one.Name == "" {
			add(Share{"Not recorded", one.Jobs, one.GPUHours, one.GPUTime}, "")
		} else {
			add(one, withQuery(s.Root, by, one.Name, "days", days))
		}
	}
	if len(shares) > maxShares {
		add(sum(plural(len(shares)-maxShares, "other"), shares[maxShares:]), "")
	}
	return table
}

func sum(name string, shares []Share) Share {
	total := Share{Name: name}
	for _, s := range shares {
		total.Jobs, total.GPUHours = total.Jobs+s.Jobs, total.GPUHours+s.GPUHours
		total.GPUTime.Add(s.GPUTime)
	}
	return total
}

// uses says what became of held GPU-hours.
func uses(t history.GPUTime) string {
	text := hours(t.Used) + " used, " + hours(t.Idle) + " idle"
	if t.Unmeasured > 0 && t.Unmeasured >= 0.005*t.Held {
		text += ", " + hours(t.Unmeasured) + " not measured"
	}
	return text
}
