package nvidia

import (
	"slices"
	"strings"
)

// identity is what stays the same of a device. Only its address on the bus comes with its figures.
type identity struct{ bus, uuid, mig, name string }

func identityArgs() []string {
	return []string{"--query-gpu=pci.bus_id,uuid,mig.mode.current,name", "--format=csv,noheader"}
}

// figureArgs ask for text, since nvidia-smi narrows no XML, and no query has BAR1 or the processes beside the rest.
func figureArgs() []string { return []string{"-q", "-d", "MEMORY,UTILIZATION,PIDS"} }

// parseIdentities returns none unless every line is whole, and a device's.
func parseIdentities(table []byte) (identities []identity) {
	for line := range strings.Lines(string(table)) {
		line, whole := strings.CutSuffix(line, "\n")
		cells := strings.SplitN(line, ", ", 4)
		if !whole || len(cells) < 4 || !strings.HasPrefix(cells[1], "GPU-") {
			return nil
		}
		identities = append(identities, identity{cells[0], cells[1], cells[2], cells[3]})
	}
	return identities
}

// parseFigures returns no devices unless the text has every figure of just the identities, in their order.
func parseFigures(text []byte, identities []identity) []Device {
	// A blank line ends each device, so a text that is cut off lacks one.
	blocks := strings.Split(string(text), "\nGPU ")[1:]
	if len(blocks) != len(identities) || !strings.HasSuffix(string(text), "\n\n") {
		return nil
	}
	entries := make([]entry, len(blocks))
	for i, id := range identities {
		bus, sections, _ := strings.Cut(blocks[i], "\n")
		if entries[i] = (entry{Name: id.name, UUID: id.uuid, MIG: id.mig}); bus != id.bus || !entries[i].fill(sections) {
			return nil
		}
	}
	return devicesOf(entries)
}

// fill reads lines of "NAME : VALUE" under their headings, and reports whether it found all that it knows.
func (e *entry) fill(sections string) bool {
	const headingIndent = 4
	lacking := map[[2]string]*string{
		{"fb memory usage", "total"}: &e.Memory.Total, {"fb memory usage", "used"}: &e.Memory.Used, {"fb memory usage", "free"}: &e.Memory.Free,
		{"bar1 memory usage", "used"}: &e.BAR1.Used, {"bar1 memory usage", "free"}: &e.BAR1.Free,
		{"utilization", "gpu"}: &e.Utilization,
	}
	var headings []string
	heading := ""
	for line := range strings.Lines(sections) {
		name, value, _ := strings.Cut(line, ": ")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value) // drivers differ in case
		last := len(e.Processes) - 1
		switch key := [2]string{heading, name}; {
		case len(line)-len(strings.TrimLeft(line, " ")) == headingIndent:
			heading, headings = name, append(headings, name)
		case lacking[key] != nil:
			*lacking[key] = value
			delete(lacking, key)
		case key == [2]string{"processes", "process id"}:
			e.Processes = append(e.Processes, processEntry{PID: value})
		case key == [2]string{"processes", "type"} && last >= 0:
			e.Processes[last].Type = value
		case key == [2]string{"processes", "used gpu memory"} && last >= 0:
			e.Processes[last].Memory = value
		}
	}
	return len(lacking) == 0 && slices.Contains(headings, "processes")
}
