package history

import (
	"cmp"
	_ "embed"
	"errors"
	"io/fs"

	"tony/internal/api"
)

//go:embed usage.avsc
var usageSchema string

// Point is a task's use of resources over a stretch of time.
type Point = api.Point

// Series is one task's use of resources over the whole job, for a chart.
type Series struct {
	// Task is role:index.
	Task   string  `json:"task"`
	Points []Point `json:"points"`
}

// maxPoints is several times what a master writes in a year.
const maxPoints = 200_000

// ReadSeries returns nothing for a job that has no samples, as none of TonY's has.
func ReadSeries(dir fs.FS) ([]Series, error) {
	var found seriesFolder
	_, err := readRecords(&ration{dir: dir}, usageFile, found.add)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return found.all, err
}

type seriesFolder struct {
	all      []Series
	position map[string]int
	points   int
}

func (f *seriesFolder) add(r record) {
	if f.points++; f.points > maxPoints {
		return
	}
	if f.position == nil {
		f.position = map[string]int{}
	}
	task := r.text("task")
	if _, known := f.position[task]; !known {
		f.position[task], f.all = len(f.all), append(f.all, Series{Task: task})
	}
	s := &f.all[f.position[task]]
	s.Points = append(s.Points, Point{
		Time: r.time("time"), CPU: r.real("cpu"), MemoryBytes: int64(r.real("memoryBytes")), GPUUtilization: r.real("gpuUtilization"), GPUMemory: r.real("gpuMemory")})
}

// AppendSeries adds to the tasks' series. A job that ends before its first call has no such file.
func (w *Writer) AppendSeries(more []Series) (err error) {
	var records []any
	for _, s := range more {
		for _, p := range s.Points {
			records = append(records, fields{
				"task": s.Task, "time": p.Time.UnixMilli(), "cpu": p.CPU, "memoryBytes": float64(p.MemoryBytes), "gpuUtilization": p.GPUUtilization, "gpuMemory": p.GPUMemory})
		}
	}
	if len(records) == 0 {
		return nil
	}
	if w.usage == nil {
		if w.usage, err = newAvroFile(w.log(usageFile), usageSchema); err != nil {
			return err
		}
	}
	return w.explain(cmp.Or(w.usage.append(records), w.usage.Sync()))
}
