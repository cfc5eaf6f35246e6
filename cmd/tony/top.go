package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"tony/client"
	"tony/history"
	"tony/internal/watch"
)

const topInterval = 2 * time.Second

func topCommand() *cli.Command {
	return &cli.Command{
		Name: "top", Usage: "show each task's CPU, memory and GPUs", ArgsUsage: "APP",
		Description: "On a terminal it refreshes until Ctrl-C or the job's end. A task that has ended shows its means and peaks. " +
			"For example: tony top application_1700000000000_0001",
		Flags:  []cli.Flag{toggle("once", "print one table, as in a pipe"), localFlag(), jsonFlag()},
		Action: onJob(top),
	}
}

func top(c *cli.Context, job *client.Job) error {
	load, err := job.Load(c.Context)
	if err == nil && !c.Bool("json") && !c.Bool("once") && isTerminal(os.Stdout) && !load.Ended() {
		load, err = refreshTop(c, job, load)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(load)
	}
	if load.Warning != "" {
		say("warning: %s", load.Warning)
	}
	return printTable(loadRows(paletteOf(os.Stdout), load))
}

// refreshTop uses the terminal's other screen, and returns the last figures.
func refreshTop(c *cli.Context, job *client.Job, load client.Load) (client.Load, error) {
	const enter, leave, home, clearLine, clearRest = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l", "\x1b[H", "\x1b[K", "\x1b[J"
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Print(enter)
	defer fmt.Print(leave)
	for p, took := paletteOf(os.Stdout), time.Duration(0); !load.Ended(); {
		rows := append([][]string{{load.ID, p.state(load.State), time.Now().Format(time.TimeOnly)}, {load.Warning + " "}}, loadRows(p, load)...)
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 4 && len(rows) >= height {
			rows = append(rows[:height-2], []string{fmt.Sprintf("and %d more rows, which --once shows", len(rows)-height+2)})
		}
		fmt.Print(home, strings.ReplaceAll(p.table(rows), "\n", clearLine+"\n"), clearRest)
		_ = watch.Sleep(ctx, max(topInterval, 4*took))
		began := time.Now()
		next, err := job.Load(ctx)
		if took = time.Since(began); ctx.Err() != nil {
			break
		} else if err != nil {
			return load, err
		}
		load = next
	}
	return load, nil
}

// loadRows gives a task with several GPUs a row for each.
func loadRows(p palette, load client.Load) [][]string {
	rows := [][]string{p.heading("TASK", "STATUS", "HOST", "CORES", "MEMORY", "PEAK")}
	withGPUs := slices.ContainsFunc(load.Tasks, func(t client.TaskLoad) bool { return t.GPUs > 0 })
	if withGPUs {
		rows[0] = append(rows[0], p.heading("GPU", "BUSY", "GPU MEMORY")...)
	}
	for _, t := range load.Tasks {
		row := append([]string{p.task(t.Name()), p.state(t.Status), t.Host}, hostCells(p, t)...)
		if !withGPUs {
			rows = append(rows, row)
			continue
		}
		for _, cells := range gpuCells(t) {
			rows, row = append(rows, append(row, cells...)), slices.Repeat([]string{" "}, len(row))
		}
	}
	return rows
}

func hostCells(p palette, t client.TaskLoad) []string {
	if t.Usage == nil {
		return []string{"", "", ""}
	}
	cores, memory, asked := t.Usage.CPU.Avg, t.Usage.MemoryBytes.Avg, float64(t.MemoryMB)*(1<<20)
	if t.Now != nil {
		cores, memory = t.Now.CPU, float64(t.Now.MemoryBytes)
	}
	cells := []string{"", byteCount(memory) + " / " + byteCount(asked), byteCount(t.Usage.MemoryBytes.Max)}
	if cores >= 0 {
		cells[0] = fmt.Sprintf("%.1f / %d", cores, t.VCores)
	}
	if t.Usage.MemoryBytes.Max > 0.9*asked {
		cells[2] = p.paint(red, cells[2])
	}
	return cells
}

func gpuCells(t client.TaskLoad) (rows [][]string) {
	if t.Now != nil {
		for _, g := range t.Now.GPUs {
			memory := byteCount(float64(g.MemoryBytes)) + " / " + byteCount(float64(g.MemoryTotalBytes))
			rows = append(rows, []string{fmt.Sprint(g.Index, " ", g.Name), percentage(g.Utilization), memory})
		}
	}
	switch u := t.Usage; {
	case len(rows) > 0:
		return rows
	case u != nil && t.Now == nil && (u.GPUUtilization.Measured() || u.GPUMemory.Measured()):
		return [][]string{{"all", percentage(u.GPUUtilization.Avg), peakOf(u.GPUMemory)}}
	case u != nil && t.GPUs > 0:
		return [][]string{{"not measured", "", ""}}
	}
	return [][]string{{"", "", ""}}
}

func peakOf(f history.Figure) string {
	if !f.Measured() {
		return ""
	}
	return percentage(f.Max) + " at peak"
}

func byteCount(n float64) string { return humanize.IBytes(uint64(max(0, n))) }

func percentage(n float64) string {
	if n < 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", n)
}
