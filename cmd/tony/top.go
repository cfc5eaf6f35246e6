package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"tony/client"
	"tony/conf"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const topInterval = 2 * time.Second

func topCommand() *cli.Command {
	return &cli.Command{
		Name: "top", Usage: "show each task's CPU, memory and GPUs", ArgsUsage: "APP [TASK]",
		Description: "On a terminal it refreshes until q, Ctrl-C or the job's end. A task that has ended shows its means and peaks. " +
			"For example: tony top application_1700000000000_0001",
		Flags:  []cli.Flag{toggle("once", "print one table, as in a pipe"), localFlag(), jsonFlag()},
		Action: onJobAnd(1, top),
	}
}

func top(c *cli.Context, job *client.Job, words []string) error {
	load, err := job.Load(c.Context, firstOf(words))
	if err == nil && !c.Bool("json") && !c.Bool("once") && isTerminal(os.Stdout) && !load.Ended() {
		load, err = refreshTop(c, job, firstOf(words), load)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(load)
	}
	warn(load.Warning)
	return printTable(loadRows(paletteOf(os.Stdout), load))
}

// refreshTop uses the terminal's other screen, and returns the last figures.
func refreshTop(c *cli.Context, job *client.Job, task string, load client.Load) (client.Load, error) {
	const enter, leave, home, clearLine, clearRest = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l", "\x1b[H", "\x1b[K", "\x1b[J"
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer quitOnKey(stop)()
	fmt.Print(enter)
	defer fmt.Print(leave)
	for p, took := paletteOf(os.Stdout), time.Duration(0); !load.Ended(); {
		rows := append([][]string{{load.ID, p.state(load.State), time.Now().Format(time.TimeOnly)}, {load.Warning + " "}}, loadRows(p, load)...)
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 4 && len(rows) >= height {
			rows = append(rows[:height-2], []string{fmt.Sprintf("and %d more rows; name a role or a task, or pass --once", len(rows)-height+2)})
		}
		fmt.Print(home, strings.ReplaceAll(p.table(rows), "\n", clearLine+"\r\n"), clearRest)
		_ = watch.Sleep(ctx, max(topInterval, 4*took))
		began := time.Now()
		next, err := job.Load(ctx, task)
		if took = time.Since(began); ctx.Err() != nil {
			break
		} else if errors.Is(err, yarnrpc.ErrUnavailable) {
			next = load
			next.Warning = "the ResourceManager does not answer, so these figures are old"
		} else if err != nil {
			return load, err
		}
		load = next
	}
	return load, nil
}

// quitOnKey reads keys without echoing them, if stdin is the terminal, until restore is called.
func quitOnKey(quit func()) (restore func()) {
	stdin := int(os.Stdin.Fd())
	before, err := term.MakeRaw(stdin)
	if err != nil {
		return func() {}
	}
	go func() {
		for key := make([]byte, 1); ; {
			if _, err := os.Stdin.Read(key); err != nil || strings.ContainsAny(string(key), "qQ\x03\x04") {
				quit()
				return
			}
		}
	}()
	return func() { _ = term.Restore(stdin, before) }
}

// loadRows gives a task with several GPUs a row for each. The names come last, where a narrow terminal cuts them off.
func loadRows(p palette, load client.Load) [][]string {
	withGPUs := slices.ContainsFunc(load.Tasks, func(t client.TaskLoad) bool { return t.GPUs > 0 })
	rows := [][]string{p.heading("TASK", "STATUS", "CORES", "MEMORY", "PEAK", "HOST")}
	if withGPUs {
		rows[0] = p.heading("TASK", "STATUS", "CORES", "MEMORY", "PEAK", "GPU", "BUSY", "GPU MEMORY", "HOST", "MODEL")
	}
	for _, t := range load.Tasks {
		status := p.state(t.Status)
		if t.Paused {
			status = p.paint(yellow, "PAUSED")
		}
		row, host := append([]string{p.task(t.Name()), status}, hostCells(p, t)...), t.Host
		if !withGPUs {
			rows = append(rows, append(row, host))
			continue
		}
		for _, g := range gpuCells(t) {
			rows, row, host = append(rows, append(row, g.index, g.busy, g.memory, host, g.model)), slices.Repeat([]string{" "}, len(row)), " "
		}
	}
	if slices.ContainsFunc(load.Tasks, func(t client.TaskLoad) bool { return t.Ended() && t.Usage != nil }) {
		rows = append(rows, []string{p.paint(faint, "For a task that has ended, the figures are means, except for the peaks.")})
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
	cells := []string{"", byteCount(memory) + " / " + conf.FormatMemory(t.MemoryMB), byteCount(t.Usage.MemoryBytes.Max)}
	if cores >= 0 {
		cells[0] = fmt.Sprintf("%.1f / %d", cores, t.VCores)
	}
	if t.Usage.MemoryBytes.Max > 0.9*asked {
		cells[2] = p.paint(red, cells[2])
	}
	return cells
}

type gpuRow struct{ index, busy, memory, model string }

func gpuCells(t client.TaskLoad) (rows []gpuRow) {
	if t.Now != nil {
		for _, g := range t.Now.GPUs {
			memory := byteCount(float64(g.MemoryBytes)) + " / " + byteCount(float64(g.MemoryTotalBytes))
			rows = append(rows, gpuRow{fmt.Sprint(g.Index), percentage(g.Utilization), memory, g.Name})
		}
	}
	switch u := t.Usage; {
	case len(rows) > 0:
		return rows
	case u != nil && t.Now == nil && (u.GPUUtilization.Measured() || u.GPUMemory.Measured()):
		return []gpuRow{{"all", percentage(u.GPUUtilization.Avg), figureCell(u.GPUMemory, "peak %.0f%%", u.GPUMemory.Max), ""}}
	case u != nil && t.GPUs > 0:
		return []gpuRow{{memory: "not measured"}}
	}
	return []gpuRow{{}}
}

func percentage(n float64) string {
	if n < 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", n)
}
