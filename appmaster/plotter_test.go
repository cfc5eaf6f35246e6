package appmaster

import (
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

func TestChartsStaySmallAndKeepEveryPeak(t *testing.T) {
	var c chronicle
	began, spike := time.Unix(0, 0), 20*time.Hour
	p := newPlotter(conf.Job{Roles: []conf.Role{{Name: "worker", Instances: 10_000}, {Name: "ps", Instances: 1}}}, &c)
	c.open(Self{}, began)
	ps := api.TaskID{Role: "ps"}
	for age := time.Duration(0); age <= 24*time.Hour; age += 5 * time.Second {
		sample := api.Sample{MemoryBytes: map[time.Duration]int64{spike: 7, 24 * time.Hour: 9}[age]}
		p.add(ps, sample, began.Add(age))
		p.add(api.TaskID{Role: "worker", Index: 9999}, sample, began.Add(age))
	}
	p.flush([]api.Record{{Kind: api.TaskEnded, Task: ps}})
	a, _ := c.Get()
	series, sum := seriesOf(a.points), int64(0)
	for _, point := range series[0].Points {
		sum += point.MemoryBytes
	}
	if n := len(series[0].Points); len(series) != 1 || n < 300 || n > 450 || sum != 7+9 {
		t.Errorf("%d series, the first with %d points, whose peaks add up to %d", len(series), n, sum)
	}
}

func TestTheJournalResumesWhereItLeftOff(t *testing.T) {
	var c chronicle
	for range maxNotes + 5 {
		c.note("old")
	}
	c.note("latest")
	first := c.journal(t.Context(), -1, 0)
	c.note("new")
	second, all := c.journal(t.Context(), first.NextNote, 0), c.journal(t.Context(), 0, 0)
	if len(first.Notes) != 1 || first.Notes[0] != "latest" || len(second.Notes) != 1 || second.Notes[0] != "new" || len(all.Notes) != maxNotes {
		t.Errorf("got %v, then %v, and %d in all", first.Notes, second.Notes, len(all.Notes))
	}
}
