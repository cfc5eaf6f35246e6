package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
)

// Without --all, a table has at most gpuRowsShown rows. A job's row names gpuNodesShown nodes.
const gpuRowsShown, gpuNodesShown = 20, 2

func gpusCommand() *cli.Command {
	return &cli.Command{
		Name: "gpus", Usage: "show which GPUs are free, by node and by queue, and who holds the others",
		Description: "It lists YARN applications of every type. For example:\n\ntony gpus\ntony gpus --json\ntony gpus --local",
		Flags:       []cli.Flag{localFlag(), jsonFlag(), toggle("all", fmt.Sprintf("print every row, and not only the first %d of each table", gpuRowsShown))},
		Before:      onlyFlags("tony top shows one job's GPUs"),
		Action:      onCluster(printGPUs),
	}
}

func printGPUs(c *cli.Context, cluster *client.Cluster) error {
	inventory, err := cluster.GPUs(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(inventory)
	}
	warn(inventory.Warnings...)
	return printTable(inventoryRows(paletteOf(os.Stdout), inventory, c.Bool("all"), time.Now()))
}

func inventoryRows(p palette, v client.Inventory, all bool, now time.Time) [][]string {
	summary := fmt.Sprintf("%s: %d free, %d used", conf.Plural(v.Total, "GPU"), v.Free, v.Used)
	if v.Hidden > 0 {
		summary += fmt.Sprintf(" (%d by jobs that you may not see)", v.Hidden)
	}
	rows := [][]string{{summary}}
	for _, table := range [][][]string{deviceInventory(v.Devices), nodeInventory(v.Nodes), queueInventory(v.Queues), jobInventory(p, v.Jobs, now)} {
		if len(table) == 1 {
			continue
		}
		if more := len(table) - 1 - gpuRowsShown; more > 1 && !all {
			table = append(withoutEmptyColumns(table[:1+gpuRowsShown]), []string{fmt.Sprintf("and %d more, which --all lists", more)})
		} else {
			table = withoutEmptyColumns(table)
		}
		rows = append(append(rows, nil, p.heading(table[0]...)), table[1:]...)
	}
	return rows
}

// withoutEmptyColumns takes the first row for the heading.
func withoutEmptyColumns(table [][]string) [][]string {
	for column := range slices.Backward(slices.Clone(table[0])) {
		if !slices.ContainsFunc(table[1:], func(row []string) bool { return row[column] != "" }) {
			for i, row := range table {
				table[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	return table
}

func deviceInventory(devices []client.Device) [][]string {
	rows := [][]string{{"GPU", "MODEL", "STATE", "BUSY", "MEMORY", "PROCESSES", "HELD BY"}}
	for _, d := range devices {
		state, busy, memory := "free", "", ""
		if d.Used {
			state = "used"
		}
		if d.Utilization >= 0 {
			busy = fmt.Sprintf("%.0f%%", d.Utilization)
		}
		if d.MemoryTotalBytes > 0 {
			memory = byteCount(float64(d.MemoryBytes)) + " of " + byteCount(float64(d.MemoryTotalBytes))
		}
		rows = append(rows, []string{strconv.Itoa(d.Index), printable(d.Name), state, busy, memory, countCell(d.Processes), strings.Join(d.Holders, ", ")})
	}
	return rows
}

func nodeInventory(nodes []client.NodeGPUs) [][]string {
	rows := [][]string{{"NODE", "LABEL", "GPUS", "USED", "FREE", "FREE MEMORY"}}
	for _, n := range nodes {
		rows = append(rows, []string{n.Node, n.Label, strconv.Itoa(n.Total), strconv.Itoa(n.Used), strconv.Itoa(n.Free), byteCount(float64(n.FreeMemoryMB) * (1 << 20))})
	}
	return rows
}

func queueInventory(queues []client.QueueGPUs) [][]string {
	rows := [][]string{{"QUEUE", "LABEL", "GUARANTEED", "LIMIT", "USED", "FREE", "WAITING"}}
	for _, q := range queues {
		guaranteed := ""
		if q.Guaranteed != nil {
			guaranteed = strconv.Itoa(*q.Guaranteed)
		}
		rows = append(rows, []string{printable(q.Queue), q.Label, guaranteed, strconv.Itoa(q.Limit), strconv.Itoa(q.Used), strconv.Itoa(q.Free), strconv.Itoa(q.Waiting)})
	}
	return rows
}

func jobInventory(p palette, jobs []client.JobGPUs, now time.Time) [][]string {
	rows := [][]string{{"JOB", "USER", "QUEUE", "STATE", "HOLDS", "ASKED", "AGE", "NODES", "TYPE", "NAME"}}
	foreign := slices.ContainsFunc(jobs, func(j client.JobGPUs) bool { return j.Asked == 0 })
	for _, j := range jobs {
		holds, kind := strconv.Itoa(j.GPUs), ""
		if j.Hidden && j.State == client.Running {
			holds = "?"
		}
		if foreign {
			kind = printable(j.Type)
		}
		age := conf.FormatSpan(max(time.Second, now.Sub(j.Started)))
		rows = append(rows, []string{j.ID, printable(j.User), printable(j.Queue), p.state(j.State), holds, countCell(j.Asked), age, nodesCell(j.Nodes), kind, oneLine(printable(j.Name))})
	}
	return rows
}

func nodesCell(gpus map[string]int) string {
	if len(gpus) > gpuNodesShown {
		return conf.Plural(len(gpus), "node")
	}
	var parts []string
	for _, node := range slices.SortedFunc(maps.Keys(gpus), func(a, b string) int { return cmp.Or(gpus[b]-gpus[a], cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprintf("%s (%d)", node[:max(0, strings.LastIndexByte(node, ':'))], gpus[node]))
	}
	return strings.Join(parts, ", ")
}
