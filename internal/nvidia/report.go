// Package nvidia reads what nvidia-smi prints, and shares a node's GPUs out among its containers.
package nvidia

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tony/internal/api"
)

func reportArgs() []string { return []string{"-x", "-q"} }

// Device is one GPU. Its Index counts only the devices that the reader may open, so it means
// nothing in another container.
type Device struct {
	api.GPU
	UUID string
	// MIG says that the device is split into instances. It then has no utilization.
	MIG bool
	// Processes may be incomplete, or have the host's ids, for a reader in a PID namespace.
	Processes []Process
}

// Process is one that has a device open.
type Process struct {
	PID int
	// MemoryBytes is api.Unmeasured if the driver does not say.
	MemoryBytes int64
	// Graphics marks one that only draws, such as a display server.
	Graphics bool
}

type memory struct {
	Total string `xml:"total"`
	Used  string `xml:"used"`
	Free  string `xml:"free"`
}

func (m memory) percent() float64 {
	used, free := quantity(m.Used), quantity(m.Free)
	if used < 0 || free < 0 || used+free == 0 {
		return api.Unmeasured
	}
	return 100 * used / (used + free)
}

// quantity reads "41 %" or "16280 MiB". Anything else, such as N/A, is unmeasured.
func quantity(text string) float64 {
	digits, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if n, err := strconv.ParseFloat(digits, 64); err == nil && n >= 0 && n < math.MaxInt32 {
		return n
	}
	return api.Unmeasured
}

func mebibytes(text string) int64 { return max(api.Unmeasured, int64(quantity(text))<<20) }

// entry is what the tool says of one device, in its own words.
type entry struct {
	Name        string         `xml:"product_name"`
	UUID        string         `xml:"uuid"`
	MIG         string         `xml:"mig_mode>current_mig"`
	Utilization string         `xml:"utilization>gpu_util"`
	Memory      memory         `xml:"fb_memory_usage"`
	BAR1        memory         `xml:"bar1_memory_usage"`
	Processes   []processEntry `xml:"processes>process_info"`
}

type processEntry struct {
	PID    string `xml:"pid"`
	Type   string `xml:"type"`
	Memory string `xml:"used_memory"`
}

func devicesOf(entries []entry) (devices []Device) {
	for index, g := range entries {
		device := Device{
			GPU: api.GPU{
				Index: index, Name: strings.TrimSpace(g.Name), Utilization: quantity(g.Utilization),
				MemoryBytes: max(0, mebibytes(g.Memory.Used)), MemoryTotalBytes: max(0, mebibytes(g.Memory.Total)),
				MemoryPercent: g.Memory.percent(), BAR1Percent: g.BAR1.percent(),
			},
			UUID: strings.TrimSpace(g.UUID), MIG: strings.TrimSpace(g.MIG) == "Enabled",
		}
		for _, p := range g.Processes {
			if pid := int(quantity(p.PID)); pid > 0 {
				device.Processes = append(device.Processes, Process{pid, mebibytes(p.Memory), strings.TrimSpace(p.Type) == "G"})
			}
		}
		devices = append(devices, device)
	}
	return devices
}

// parseReport reads the output of nvidia-smi -x -q.
func parseReport(report []byte) ([]Device, error) {
	var log struct {
		XMLName xml.Name `xml:"nvidia_smi_log"`
		GPUs    []entry  `xml:"gpu"`
	}
	if err := xml.NewDecoder(bytes.NewReader(report)).Decode(&log); err != nil {
		return nil, fmt.Errorf("nvidia-smi printed no whole report, but %.200q", bytes.TrimSpace(report))
	}
	return devicesOf(log.GPUs), nil
}
