package nvidia

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// Ask runs nvidia-smi and returns what it prints, whatever its exit status. It may be called concurrently.
type Ask func(args []string) ([]byte, error)

// Reader asks nvidia-smi for no more than a [Device] holds, since the driver takes over twice as long
// over the full report. It falls back on that where it does not understand an answer. The zero value is ready to use.
type Reader struct {
	// identities are those of the last brief reading.
	identities atomic.Pointer[[]identity]
	// briefWorks and onlyReports say what has been learnt of the tool.
	briefWorks, onlyReports atomic.Bool
}

// Read returns every device that the caller may open, whatever CUDA_VISIBLE_DEVICES says.
func (r *Reader) Read(ask Ask) ([]Device, error) {
	if !r.onlyReports.Load() {
		if devices, err := r.readBriefly(ask); err != nil || devices != nil {
			return devices, err
		}
	}
	report, err := ask(reportArgs())
	if err != nil {
		return nil, err
	}
	devices, err := parseReport(report)
	if err == nil {
		r.onlyReports.Store(!r.briefWorks.Load())
	}
	return devices, err
}

func (r *Reader) readBriefly(ask Ask) ([]Device, error) {
	identities := r.identities.Load()
	var listing sync.WaitGroup
	var listErr error
	if identities == nil {
		listing.Go(func() {
			var table []byte
			table, listErr = ask(identityArgs())
			identities = new(parseIdentities(table))
		})
	}
	text, err := ask(figureArgs())
	if listing.Wait(); err != nil || listErr != nil {
		return nil, cmp.Or(err, listErr)
	}
	devices := parseFigures(text, *identities)
	if devices == nil {
		r.identities.Store(nil)
		return nil, nil
	}
	r.identities.Store(identities)
	r.briefWorks.Store(true)
	return devices, nil
}
