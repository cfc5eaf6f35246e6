package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/internal/process"
)

// showTimings prints the launch's phases, if --timings asks for them, as soon as the first commands run.
// known prints those that are known, if it has not come to that, and returns them.
func showTimings(c *cli.Context, job *client.Job) (known func() []client.Timing) {
	if !c.Bool("timings") {
		return func() []client.Timing { return nil }
	}
	waiting, stop := context.WithCancel(c.Context)
	shown := make(chan []client.Timing, 1)
	go func() {
		timings := job.Timings(waiting)
		login := client.Timing{Phase: "login", Description: "read Hadoop's files, and log in", By: client.ByTony, Began: process.Born, Seconds: timings[0].Began.Sub(process.Born).Seconds()}
		timings = slices.Insert(timings, 0, login)
		p := paletteOf(os.Stderr)
		fmt.Fprint(bottom.above(os.Stderr), p.table(timingRows(p, timings)))
		shown <- timings
	}()
	return func() []client.Timing {
		stop()
		return <-shown
	}
}

func timingRows(p palette, timings []client.Timing) [][]string {
	seconds := func(s float64) string { return fmt.Sprintf("%7.3f", s) }
	rows, sum := [][]string{p.heading("PHASE", "SECONDS", "BY", "WHAT")}, map[string]float64{}
	for _, t := range timings {
		if sum[t.By] += t.Seconds; t.Unfinished {
			t.Description += " (the job ended first)"
		}
		rows = append(rows, []string{t.Phase, seconds(t.Seconds), t.By, t.Description})
	}
	ours, theirs := sum[client.ByTony], sum[client.ByYARN]
	return append(rows, []string{"total", seconds(ours + theirs), fmt.Sprintf("tony %.3f, YARN %.3f", ours, theirs)})
}
